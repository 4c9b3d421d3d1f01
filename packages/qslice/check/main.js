// Wires the check page. Its address may give `length` in ms and `rounds`, and the switches `whole` and `plant`.

import { describeAdapter } from "../../../examples/web/page/adapter.js";
import { CASES, check } from "./check.js";

const element = (id) => document.getElementById(id);
const say = (id, text) => (element(id).textContent = text);
const query = new URLSearchParams(location.search);
const HEADER = ["Work", "Bits", "Bound", "p99 stop ms", "Longest stop ms", "Plain ms", "Wall ÷ plain"];

function addRow(section, cells, tag) {
  const row = section.insertRow();
  for (const text of cells) row.appendChild(document.createElement(tag)).textContent = text;
}

async function run(adapter) {
  const number = (name, usual, most) => Math.min(Math.max(Math.floor(query.get(name) ?? usual) || usual, 1), most);
  const bound = element("bound").valueAsNumber;
  const options = { bound, length: number("length", 400, 1000), rounds: number("rounds", 5, 100), whole: query.has("whole"), plantWrongBit: query.has("plant") };
  const [names, results, rows] = [Object.keys(CASES), [], [HEADER, HEADER.map(() => "---")]];
  element("cases").tBodies[0].replaceChildren();
  for (const name of names) {
    say("status", `Running ${name}, ${results.length + 1} of ${names.length}. Keep this tab in front.`);
    const it = await check(name, options);
    results.push(it);
    rows.push([name, it.identical ? "same" : "DIFFERENT", it.boundKept ? "kept" : "missed", it.p99StopMs.toFixed(1), it.maxStopMs.toFixed(1),
      it.plainMs.toFixed(0), it.wallOverPlain.toFixed(2)]);
    addRow(element("cases").tBodies[0], rows.at(-1), "td");
  }
  const count = (key) => results.filter((it) => it[key]).length;
  const verdict = count("identical") === names.length ? "Passed: all bits are the same." : "Failed: some bits differ.";
  say("status", `${verdict} The bound was kept in ${count("boundKept")} of ${names.length} cases.`);
  const title = `qslice's check page on ${adapter}, ${navigator.userAgent}, with a bound of ${bound} ms`;
  element("markdown").value = [title, "", ...rows.map((row) => `| ${row.join(" | ")} |`)].join("\n");
  element("share").hidden = false;
}

function fail(error) {
  say("status", "The check could not run.");
  say("error", error.message ?? String(error));
}

addRow(element("cases").tHead, HEADER, "th");
element("copy").onclick = () => {
  element("markdown").select();
  navigator.clipboard.writeText(element("markdown").value).then(() => say("copy", "Copied"), () => say("copy", "Copy it by hand"));
};
describeAdapter().then((adapter) => {
  say("status", `Ready, on ${adapter}.`);
  // There one workgroup can take most of a frame.
  if (adapter.includes("software")) element("bound").value = 50;
  element("run").disabled = false;
  element("form").onsubmit = async (event) => {
    event.preventDefault();
    element("run").disabled = element("share").hidden = true;
    say("error", "");
    await run(adapter).catch(fail);
    element("run").disabled = false;
  };
}, fail);
