// The source, with each finding under its line.
/** @import { Finding, Source } from "./types.d.ts" */
import { byId, fill, make } from "./dom.js";

/** The browser lays out only those pieces of so many lines that are in sight. */
const PIECE = 200;

/** @param {string} text @param {number} number @param {Finding[]} findings */
function line(text, number, findings) {
  const [first] = findings;
  const characters = first ? [...text] : [];
  const [start, end] = first ? [first.column - 1, first.column - 1 + Math.max(1, first.length)] : [0, 0];
  const marked = first
    ? [
        characters.slice(0, start).join(""),
        make("mark", first.severity, characters.slice(start, end).join("") || " "),
        characters.slice(end).join(""),
      ]
    : [text];
  const row = make("div", "source-line", make("span", text.trimStart().startsWith("//") ? "comment" : "", ...marked));
  row.dataset.line = String(number);
  const mistakes = findings.map((finding) => {
    const mistake = make("div", `mistake ${finding.severity}`, make("b", "", `${finding.code}: `), finding.text);
    places.set(finding, mistake);
    return mistake;
  });
  return [row, ...mistakes];
}

/** @type {WeakMap<Finding, HTMLElement>} */
const places = new WeakMap();

/** @param {Source} source */
export function showSource({ files, findings }) {
  const sheets = files.flatMap(({ name, text }) => {
    const byLine = Map.groupBy(
      findings.filter((finding) => finding.file === name),
      (finding) => finding.line,
    );
    const lines = text.split("\n");
    const pieces = Array.from({ length: Math.ceil(lines.length / PIECE) }, (_, piece) => {
      const own = lines
        .slice(piece * PIECE, (piece + 1) * PIECE)
        .map((text, at) => /** @type {const} */ ([text, piece * PIECE + at + 1]));
      return make(
        "div",
        lines.length > 10 * PIECE ? "lines code" : "code",
        ...own.flatMap(([text, number]) => line(text, number, byLine.get(number) ?? [])),
      );
    });
    return [make("h2", "", name), ...pieces];
  });
  const { scrollTop } = byId("panel-source");
  fill(byId("panel-source"), files.length > 0 ? sheets : [make("p", "faint", "There is no source to show.")]);
  byId("panel-source").scrollTop = scrollTop;
}

/** @param {Finding} finding */
export function scrollToFinding(finding) {
  places.get(finding)?.scrollIntoView({ block: "center" });
}
