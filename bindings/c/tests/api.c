/* Every function of the header, rightly and wrongly called: `api TABLE`, with the table of api.afsm. */
#include <afsmc.h>
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(call, wanted) expect((call) == (wanted), __LINE__)
#define EXPECT_TEXT(text, wanted) EXPECT(strcmp((text), (wanted)), 0)

static int failures;

static void expect(bool holds, int line) {
    if (!holds) {
        fprintf(stderr, "api.c:%d fails; the last reason is: %s\n", line, afsmc_reason());
        failures++;
    }
}

static afsmc_value get(afsmc_machine *machine, const char *name) {
    afsmc_value value = afsmc_text("");
    EXPECT(afsmc_get(machine, name, &value), AFSMC_OK);
    return value;
}

static afsmc_output next(afsmc_machine *machine, afsmc_output_kind kind, const char *name) {
    afsmc_output output = {.name = ""};
    EXPECT(afsmc_next(machine, &output), AFSMC_OK);
    EXPECT(output.kind, kind);
    EXPECT_TEXT(output.name, name);
    return output;
}

static void values_go_in_and_come_out(afsmc_machine *machine) {
    afsmc_value fields[] = {afsmc_bool(true), afsmc_int(7),       afsmc_float(0.5),    afsmc_duration(1500),
                            afsmc_text("é"),  afsmc_text("high"), afsmc_json("[1, 2]")};
    EXPECT(afsmc_send(machine, "all", fields, 7), AFSMC_OK);
    fields[4] = (afsmc_value){.kind = AFSMC_TEXT, .text = "a\0bc", .length = 3};
    EXPECT(afsmc_send(machine, "all", fields, 6), AFSMC_OK);

    afsmc_output op = next(machine, AFSMC_OP, "echo");
    assert(op.count == 7);
    EXPECT_TEXT(op.field_names[6], "more");
    for (size_t field = 0; field < 4; field++) {
        EXPECT(op.fields[field].kind, fields[field].kind);
        EXPECT(op.fields[field].integer, fields[field].integer);
        EXPECT(op.fields[field].real, fields[field].real);
    }
    EXPECT_TEXT(op.fields[4].text, "é");
    EXPECT_TEXT(op.fields[5].text, "high");
    EXPECT_TEXT(op.fields[6].text, "[1,2]");
    op = next(machine, AFSMC_OP, "echo");
    EXPECT(op.fields[4].length, 3);
    EXPECT(memcmp(op.fields[4].text, "a\0b", 4), 0);
    EXPECT(afsmc_next(machine, &op), AFSMC_REFUSED);

    const afsmc_value wrong[] = {afsmc_int(1),  afsmc_int(10),    afsmc_float(NAN), afsmc_int(1),
                                 {.kind = 99}, afsmc_text("mid"), afsmc_json("[1,")};
    for (size_t field = 0; field < 7; field++) {
        afsmc_value right = fields[field];
        fields[field] = wrong[field];
        EXPECT(afsmc_send(machine, "all", fields, 7), AFSMC_INVALID);
        fields[field] = right;
    }
    EXPECT_TEXT(afsmc_reason(), "`all.more` needs a value of type `list<int>`");

    afsmc_value nine[9];
    for (int field = 0; field < 9; field++) {
        nine[field] = afsmc_int(field);
    }
    EXPECT(afsmc_send(machine, "wide", nine, 9), AFSMC_OK);
    EXPECT(get(machine, "number").integer, 8);
    EXPECT(afsmc_feed(machine, "{\"event\": \"grow\", \"by\": 9223372036854775807}"), AFSMC_FAULT);
    EXPECT(get(machine, "number").integer, 8);
    EXPECT(afsmc_send_error(machine, "no paper"), AFSMC_OK);
    EXPECT_TEXT(get(machine, "said").text, "no paper");
}

static void questions_are_answered_or_time_out(afsmc_machine *machine) {
    int64_t deadline = 0;
    EXPECT(afsmc_next_deadline(machine, &deadline), AFSMC_REFUSED);
    EXPECT(afsmc_send(machine, "ask", NULL, 0), AFSMC_OK);
    afsmc_id stale = next(machine, AFSMC_QUESTION, "tone").id;
    EXPECT(afsmc_send(machine, "ask", NULL, 0), AFSMC_REFUSED);
    EXPECT(afsmc_send(machine, "later", NULL, 0), AFSMC_DEFERRED);
    EXPECT(afsmc_next_deadline(machine, &deadline), AFSMC_OK);
    EXPECT(deadline, 2000000);
    EXPECT(afsmc_advance(machine, deadline), AFSMC_OK);
    EXPECT_TEXT(get(machine, "said").text, "later");

    const char *const summaries[] = {"short", "none"};
    for (int round = 0; round < 2; round++) {
        EXPECT(afsmc_send(machine, "ask", NULL, 0), AFSMC_OK);
        EXPECT(afsmc_choose(machine, stale, "angry", 1.0), AFSMC_REFUSED);
        EXPECT(afsmc_choose(machine, next(machine, AFSMC_QUESTION, "tone").id, "angry", 0.9), AFSMC_OK);
        EXPECT_TEXT(afsmc_state(machine, 0), "summing");
        afsmc_id id = next(machine, AFSMC_QUESTION, "summary").id;
        EXPECT(round ? afsmc_answer_error(machine, id, "down") : afsmc_answer_text(machine, id, "short"), AFSMC_OK);
        EXPECT_TEXT(get(machine, "said").text, summaries[round]);
    }
}

static void calls_are_retried_replied_to_and_cancelled(afsmc_machine *machine) {
    afsmc_value shelf = afsmc_int(12), price = afsmc_int(250), wrong = afsmc_text("much");
    int64_t deadline = 0;
    for (int round = 0; round < 2; round++) {
        EXPECT(afsmc_send(machine, "fetch", NULL, 0), AFSMC_OK);
        afsmc_id question = next(machine, AFSMC_QUESTION, "shelf").id;
        EXPECT(afsmc_answer_value(machine, question, &wrong, 0.9), AFSMC_INVALID);
        EXPECT(afsmc_answer_value(machine, question, &shelf, 0.9), AFSMC_OK);
        afsmc_output call = next(machine, AFSMC_CALL, "price");
        assert(call.count == 1);
        EXPECT(call.fields[0].integer, 12);
        EXPECT(round ? afsmc_reply(machine, call.id, &wrong) : afsmc_reply_error(machine, call.id, 1, "busy"), AFSMC_OK);
        EXPECT(afsmc_next_deadline(machine, &deadline), AFSMC_OK);
        EXPECT(afsmc_advance(machine, deadline), AFSMC_OK);
        afsmc_output again = next(machine, AFSMC_CALL, "price");
        EXPECT(again.attempt, 2);
        EXPECT(again.id.step, call.id.step);
        EXPECT(afsmc_reply_error(machine, call.id, 1, "late"), AFSMC_REFUSED);
        if (round == 0) {
            EXPECT(afsmc_send(machine, "ask", NULL, 0), AFSMC_OK);
            EXPECT(next(machine, AFSMC_CANCEL, "").id.step, call.id.step);
        }
        EXPECT(afsmc_reply(machine, call.id, &price), (round ? AFSMC_OK : AFSMC_REFUSED));
    }
    EXPECT(get(machine, "number").integer, 250);
}

static void misuse_is_told(afsmc_machine *machine) {
    afsmc_value value = afsmc_text(NULL);
    bool is_active = false;
    EXPECT(afsmc_send(NULL, "ask", NULL, 0), AFSMC_MISUSE);
    EXPECT(afsmc_send(machine, NULL, NULL, 0), AFSMC_MISUSE);
    EXPECT(afsmc_send(machine, "grow", NULL, 1), AFSMC_MISUSE);
    EXPECT(afsmc_send(machine, "grow", &value, 1), AFSMC_MISUSE);
    EXPECT(afsmc_feed(machine, "\xff"), AFSMC_MISUSE);
    EXPECT(afsmc_send(machine, "unknown", NULL, 0), AFSMC_INVALID);
    EXPECT(afsmc_get(machine, "said", NULL), AFSMC_MISUSE);
    EXPECT(afsmc_get(machine, "unknown", &value), AFSMC_MISUSE);
    EXPECT(afsmc_is_in(machine, "unknown", &is_active), AFSMC_MISUSE);
    EXPECT(afsmc_is_in(machine, "idle", &is_active), AFSMC_OK);
    EXPECT(is_active, true);
    EXPECT(afsmc_state(machine, 1), NULL);
    afsmc_free(NULL);
    afsmc_table_free(NULL);
}

int main(int count, char **arguments) {
    static char bytes[1 << 16];
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (file == NULL) {
        return 2;
    }
    size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    afsmc_table *table;
    afsmc_machine *machine;
    EXPECT(afsmc_table_load(bytes, length / 2, &table), AFSMC_INVALID);
    EXPECT(afsmc_start(table, &machine), AFSMC_MISUSE);
    EXPECT(afsmc_table_load(bytes, length, &table), AFSMC_OK);
    EXPECT(afsmc_start(table, &machine), AFSMC_OK);
    afsmc_table_free(table);

    values_go_in_and_come_out(machine);
    questions_are_answered_or_time_out(machine);
    calls_are_retried_replied_to_and_cancelled(machine);
    misuse_is_told(machine);
    EXPECT(afsmc_is_over(machine), false);
    EXPECT(afsmc_send(machine, "stop", NULL, 0), AFSMC_OK);
    EXPECT(afsmc_is_over(machine), true);
    afsmc_free(machine);
    return failures > 0;
}
