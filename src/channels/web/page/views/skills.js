// Skills, what their scans found, and how they and the tools have fared.

import { call, request, upload } from "../api.js";
import { h, redraw } from "../dom.js";
import { ask, confirm, dialog, field, LITERAL, submitButton } from "../forms.js";
import { actions, badge, button, note, row, rows, searchBox, section, toast } from "../widgets.js";
import { sentence, t } from "../words.js";

/**
 * @typedef {{verdict: "untried" | "works" | "flaky" | "failing", succeeded: number, tried: number}} Track
 * @typedef {"ready" | "doubtful" | "changed" | "refused"} Standing
 * @typedef {{name: string, form?: string, description: string, bundled: boolean, standing?: Standing, score?: number, record: Track, problem?: string}} Skill
 * @typedef {{what: string, file: string, line: number, text: string}} Finding
 * @typedef {{name: string, digest: string, about: string, text: string, score: number, findings: Finding[]}} Scan
 */

const CLEAN = 80;
const ALLOWED = 50;

/** @param {number} score */
const scoreBadge = (score) =>
  score >= CLEAN
    ? badge(t("Clean"), "good")
    : badge(t("Score {score} of 100", { score }), score < ALLOWED ? "bad" : "warn");

/** @param {Track} record */
function trackRecord({ verdict, succeeded, tried }) {
  const [word, kind] = {
    untried: [t("Untried"), ""],
    works: [t("Works"), "good"],
    flaky: [t("Flaky"), "warn"],
    failing: [t("Failing"), "bad"],
  }[verdict];
  const count = t("{succeeded} of the last {tried} succeeded", { succeeded, tried });
  return [badge(word, kind), tried > 0 && h("span", { class: "note" }, count)];
}

/** @param {Scan} scan */
function report({ about, score, findings, text }) {
  const found = findings.map(({ what, file, line, text }) =>
    row([h("b", {}, sentence(what)), note(`${file}:${line}`), text && h("p", { class: "mono" }, text)]),
  );
  return [
    h("div", { class: "badges" }, scoreBadge(score)),
    score < ALLOWED && h("p", { class: "problem" }, t("This looks harmful. Go on only if you have read it all.")),
    found.length > 0 && rows(found, ""),
    h("div", {}, ...about.split("\n").map(note)),
    text && h("div", { class: "details", tabindex: 0 }, h("span", {}, text)),
  ];
}

/**
 * Consent is for the content that was shown, which the box checks by its digest.
 * @param {Scan} scan
 * @param {[string, string]} labels the usual one, and that for a score which is refused
 * @param {(consent: {digest: string, force: boolean}) => Promise<unknown>} act
 */
function askConsent(scan, [usual, forced], act) {
  const force = scan.score < ALLOWED;
  const go = force ? submitButton(forced, "danger") : submitButton(usual);
  ask(scan.name, report(scan), () => act({ digest: scan.digest, force }), go);
}

function add() {
  const hint = t("Or the path of a folder or file in the workspace.");
  const fields = [
    field(t("Address"), "source", { ...LITERAL, placeholder: "https://example.net/tides.zip", hint }),
    field(t("Or a file: zip, tar, Markdown or a script"), "file", { type: "file" }),
    field(t("Name"), "name", { ...LITERAL, hint: t("Needed only if it holds several skills.") }),
  ];
  const scan = async (/** @type {import("../forms.js").Values} */ { source, name }) => {
    const file = fields[1].querySelector("input")?.files?.[0];
    if (!file && !source.trim()) throw new Error(t("Give an address or a file."));
    const wanted = { source: file ? await upload(file) : source.trim(), name };
    const found = await call({ skill: { add: { ...wanted, dry_run: true } } });
    askConsent(found, [t("Install"), t("Install anyway")], (consent) =>
      request({ skill: { add: { ...wanted, ...consent } } }),
    );
  };
  ask(t("Add a skill"), fields, scan, submitButton(t("Scan it")));
}

/** @param {Skill} skill */
async function show({ name, standing }) {
  const scan = await call({ skill: { show: { name } } });
  if (standing === "ready") return dialog(name, h("form", {}, ...report(scan)));
  askConsent(scan, [t("Allow it"), t("Allow it anyway")], (consent) =>
    request({ skill: { approve: { name, ...consent } } }),
  );
}

/** @param {Skill} skill */
function skillRow(skill) {
  const { name, form, description, bundled, standing, score, record, problem } = skill;
  const remove = () =>
    confirm(t("Remove"), t("{name} and its grants will be removed.", { name }), async () =>
      toast((await request({ skill: { remove: { name } } })).text),
    );
  const marks = [
    problem && badge(t("Broken"), "bad"),
    standing === "doubtful" && badge(t("Needs your consent"), "warn"),
    standing === "changed" && badge(t("Changed since you allowed it"), "warn"),
    standing === "refused" && badge(t("Refused"), "bad"),
    bundled ? badge(t("Built in")) : score != null && scoreBadge(score),
    form === "executable" && badge(t("Executable")),
    ...(problem ? [] : trackRecord(record)),
  ];
  const about = h("p", { class: "excerpt" }, problem ? sentence(problem) : description);
  return row(
    [h("b", {}, name), about, h("div", { class: "badges" }, ...marks)],
    standing && button(standing === "ready" ? t("Show") : t("Review"), () => show(skill)),
    form && !bundled && button(t("Remove"), remove),
  );
}

/** @type {import("./index.js").Mount} */
export function mount(root) {
  const list = h("div");
  const search = searchBox(t("Search skills and tools"), async () => draw());
  /** @type {[Skill[], {name: string, record: Track}[]]} */
  let [skills, tools] = [[], []];
  function draw() {
    const matches = (/** @type {string} */ text) => text.toLowerCase().includes(search.value.trim().toLowerCase());
    const shown = skills.filter(({ name, description }) => matches(`${name} ${description}`));
    const tried = tools.filter(({ name, record }) => record.tried > 0 && matches(name));
    const toolRows = tried.map(({ name, record }) =>
      row([h("b", {}, name), h("div", { class: "badges" }, ...trackRecord(record))]),
    );
    redraw(
      list,
      rows(shown.map(skillRow), t("Nothing found.")),
      actions(button(t("Read the folder again"), () => refresh("reload"))),
      section(t("Tools"), rows(toolRows, t("A tool is listed here once it has been used."))),
    );
  }
  async function refresh(how = "list") {
    [skills, tools] = await Promise.all([call({ skill: how }), call({ skill: "tools" })]);
    draw();
  }
  root.append(h("div", { class: "tools" }, search, button(t("Add a skill"), add, "primary")), list);
  return () => refresh();
}
