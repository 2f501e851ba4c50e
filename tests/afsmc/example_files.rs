//! Files of examples as people and other tools write them.

use crate::support::{Folder, Output};

const CLEAN: &str = "message,label\nMoney back,refund\nIt is late,delivery\n";

fn afsmc(command: &str, line: &str, rows: impl AsRef<[u8]>) -> Output {
    let source = format!(
        "machine m\nprobe topic(message: text) {{\nask \"?\"\nchoice refund \"R\"\nchoice delivery \"D\"\n{line}\n}}
         state s {{ decide topic(\"x\") {{ else -> f }} }}\nfinal f"
    );
    let folder = Folder::with(&[("m.afsm", &source)]);
    folder.write("rows", rows);
    folder.afsmc(command, "")
}

fn findings(rows: impl AsRef<[u8]>) -> String {
    afsmc("check m.afsm --format short", "examples \"rows\"", rows).out
}

#[test]
fn a_stray_quote_is_found_at_its_line() {
    for rows in [
        "message,label\nMoney back,refund\n\"Refund me,refund\nPay me,refund\nMy 27\" screen is late,delivery\nLate,delivery",
        "message,label\nMoney back,refund\n\"Refund me,refund\nThe screen is 27\",delivery\nLate,delivery",
        "message,label\nMoney back,refund\n\"Refund me,refund\n\"Late, again\",delivery",
        "label;message\nrefund;Money back\nrefund;\"Refund me\ndelivery;Late\n",
        "label\tmessage\r\nrefund\tMoney back\r\nrefund\t\"Refund me\r\ndelivery\tIt is 27\"\r\n",
    ] {
        let found = findings(rows);
        assert!(found.starts_with("rows:3:1: error[syntax]: a quote opens") && found.lines().count() == 1, "{found}");
    }
    for rows in [
        "message,label\n\"Hello,\n\nmy 27\"\" screen, please\",refund\nIt is 27\" late,delivery",
        "label,message\nrefund,\"Hello,\nmoney, please\" \ndelivery,\"Late\"",
    ] {
        assert!(afsmc("graph m.afsm", "examples \"rows\"", rows).out.contains("2 examples"), "{rows}");
    }
}

#[test]
fn one_text_under_two_labels_is_shown_at_both_places() {
    let rows = format!("{CLEAN}Money back,refund\nmoney  back,delivery\nIt is late,\n");
    let output = afsmc("check m.afsm", "examples \"rows\"", &rows);
    assert_eq!((output.status, output.out.matches("warning[conflicting-examples]").count()), (0, 2));
    assert!(output.out.contains("2 │ Money back,refund") && output.out.contains("5 │ money  back"), "{}", output.out);
    let allowed = afsmc("check m.afsm", "allow conflicting-examples \"known\"\nexamples \"rows\"", &rows);
    assert!(!allowed.out.contains("warning"), "{allowed:?}");
}

#[test]
fn other_tools_files_give_the_same_examples() {
    let table = |line: &str, rows: &[u8]| afsmc("graph m.afsm", &format!("examples \"rows\" {line}"), rows).out;
    let clean = table("", CLEAN.as_bytes());
    assert!(clean.contains("2 examples"));
    let unicode_text = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(table("", &unicode_text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()), clean);
    }
    for (line, rows) in [
        ("label category", "text,category\nMoney back,refund\nIt is late,delivery"),
        ("label \"The Intent\"", "message,The Intent\nMoney back,refund\nIt is late,delivery"),
        ("", "message,label\nMoney back,['refund']\nIt is late,\"[\"\"delivery\"\"]\""),
        (
            "",
            "{\"message\": \"Money back\", \"label\": [\"refund\"]}\n{\"message\": \"It is late\", \"label\": [\"delivery\"]}",
        ),
        (
            "label label_text",
            "{\"text\": \"Money back\", \"label\": 0, \"label_text\": \"refund\"}\n{\"text\": \"It is late\", \"label\": 1, \"label_text\": \"delivery\"}",
        ),
    ] {
        assert_eq!(table(line, rows.as_bytes()), clean, "{rows}");
    }
}

#[test]
fn a_file_of_another_form_gets_one_message_that_fits() {
    let numbered = "{\"message\": \"a\", \"label\": 0, \"label_text\": \"refund\"}\n{\"message\": \"b\", \"label\": 1, \"label_text\": \"delivery\"}";
    for (rows, words) in [
        (&b"text,category\na,refund\nb,delivery"[..], "`examples \"rows\" label category`"),
        (numbered.as_bytes(), "`examples \"rows\" label label_text`"),
        (b"message,label\na,0\nb,1", "holds numbers"),
        (b"utterance,label\na,refund\nb,delivery", "no column `message`, only `utterance` and `label`"),
        ("{\"message\": \"a\", \"label\": [\"refund\", \"delivery\"]}\n".repeat(3).as_bytes(), "several labels"),
        (b"version: \"3.1\"\nnlu:\n- intent: refund\n  examples: |\n    - Money back, please\n", "this is YAML"),
        (b"{\n  \"rasa_nlu_data\": {\n    \"common_examples\": []\n  }\n}", "not JSON Lines"),
        (b"PK\x03\x04\x14\x00\xe9", "workbook"),
        (b"message,label\nCaf\xe9,refund", "not UTF-8"),
    ] {
        let output = afsmc("check m.afsm", "examples \"rows\"", rows);
        assert!(output.out.contains(words) && output.out.matches("error[").count() == 1, "{words}: {}", output.out);
    }
}
