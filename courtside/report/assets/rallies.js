// The rally list, its filters and video playback. Names and captions are inserted only as text nodes.
"use strict";

const getElement = (id) => document.getElementById(id);
const report = JSON.parse(getElement("data").textContent);
const form = getElement("filters");
const video = getElement("video");
const [secondsBefore, secondsAfter] = report.margins;
const hasScore = report.rallies.some((rally) => rally.score);
const rows = new Map();
let visibleRallies = report.rallies;
let currentRally = null;
let queue = [];
let stopTime = null;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function renderPlayerName(player) {
  return player === null ? "" : createElement("span", { className: `player-${player}` }, report.names[player]);
}

// Filters. Each rally's values are precomputed in Python by the code that also selects a reel's rallies.

const COMPARATORS = { equals: (a, b) => a === b, "at least": (a, b) => a >= b, "at most": (a, b) => a <= b };

function addFilter(name, filter) {
  const availableValues = new Set(report.rallies.flatMap((rally) => rally.values[name]));
  if (!availableValues.size) return;
  const createOptions = (choices, prefix = "") =>
    choices.filter((choice) => availableValues.has(prefix + choice)).map((choice) => new Option(prefix + choice, prefix + choice));
  let control = createElement("input", { type: "number", min: 1, placeholder: "Any" });
  if (filter.kind !== "number") {
    control = createElement("select", {}, new Option("Any", ""), ...createOptions(filter.choices));
    for (const player of report.names) {
      const playerOptions = createOptions(filter.choices, `${player}: `);
      if (playerOptions.length) control.append(createElement("optgroup", { label: `Played by ${player}` }, ...playerOptions));
    }
  }
  control.name = name;
  form.append(createElement("label", {}, filter.label, control));
}

function quoteShellArgument(text) {
  return /^[\w.,:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function applyFilters() {
  const controls = [...form.querySelectorAll("[name]")];
  const activeControls = controls.filter((control) => control.value !== "");
  visibleRallies = report.rallies.filter((rally) =>
    activeControls.every(({ name, value }) => {
      const filter = report.filters[name];
      return rally.values[name].some((actual) => COMPARATORS[filter.test](actual, filter.kind === "number" ? +value : value));
    }),
  );
  queue = [];
  for (const control of controls) control.classList.toggle("active", activeControls.includes(control));
  getElement("rally-rows").replaceChildren(...visibleRallies.map((rally) => rows.get(rally)));
  getElement("count").textContent = `${visibleRallies.length} of ${report.rallies.length} rallies`;
  getElement("play-all").disabled = video.hidden || !visibleRallies.length;
  const flags = activeControls.map(({ name, value }) => `--${name.replaceAll("_", "-")}=${quoteShellArgument(value)}`);
  getElement("command").textContent = [report.reel, ...flags].join(" ");
}

function setFilters(filters) {
  for (const control of form.querySelectorAll("[name]")) control.value = filters[control.name] ?? "";
  applyFilters();
  getElement("rallies").scrollIntoView();
}

// Rally list.

function renderRallyRow(rally) {
  const renderUncertaintyBadge = (field, tooltip) => (rally.doubts.includes(field) ? createElement("span", { className: "uncertain-badge", title: tooltip }, "?") : "");
  const [ending] = rally.values.ends_with;
  const [lastHitter] = rally.values.last_shot_by;
  const isDecided = rally.winner !== null && lastHitter !== undefined;
  const lastType = ending || lastHitter ? rally.strokes.at(-1).type : "";
  const outcome = rally.winner === null ? (rally.isPoint ? "unknown" : "no point") : renderPlayerName(rally.winner);
  const cells = [
    [rally.number],
    [rally.clock],
    ...(hasScore ? [[rally.game ?? ""], [rally.score, renderUncertaintyBadge("score", "The score is unsure")]] : []),
    [outcome, renderUncertaintyBadge("winner", "The winner is unsure") || renderUncertaintyBadge("players", "Who played at which end is unsure")],
    [rally.strokes.length || ""],
    [isDecided ? `${lastHitter === report.names[rally.winner] ? "winning" : "opponent's"} ${lastType}` : lastType],
  ];
  const row = createElement("tr", { tabIndex: rally.strokes.length ? 0 : -1 }, ...cells.map((content) => createElement("td", {}, ...content)));
  row.dataset.rally = rally.number;
  if (!rally.strokes.length) return row;
  row.onclick = () => playRally(rally);
  row.onkeydown = (event) => event.key === "Enter" && playRally(rally);
  return row;
}

function selectRally(rally) {
  rows.get(currentRally)?.classList.remove("current");
  rows.get(rally).classList.add("current");
  currentRally = rally;
  getElement("playing").textContent = rally.title;
  getElement("strokes").replaceChildren(
    ...rally.strokes.map((stroke) => {
      const children = [renderPlayerName(stroke.player), " ", stroke.type, createElement("small", {}, stroke.text)];
      return createElement("li", { onclick: () => playRally(rally, stroke.at) }, ...children);
    }),
  );
}

// Video playback.

function playRally(rally, startTime = rally.start, remainingRallies = []) {
  selectRally(rally);
  queue = remainingRallies;
  if (video.hidden) return;
  stopTime = rally.end + secondsAfter;
  video.currentTime = Math.max(0, startTime - secondsBefore);
  video.play().catch(() => {}); // Rejects if interrupted by a later click; onerror reports a missing file.
}

function handleTimeUpdate() {
  if (stopTime === null || video.seeking) return;
  const time = video.currentTime;
  const hit = currentRally.strokes.findLastIndex((stroke) => stroke.at <= time);
  [...getElement("strokes").children].forEach((item, index) => item.classList.toggle("current", index === hit));
  const item = getElement("strokes").children[hit];
  if (item && !getElement("strokes").matches(":hover")) getElement("strokes").scrollTop = item.offsetTop - 40;
  if (time < stopTime && !video.ended) return;
  stopTime = null;
  if (queue.length) playRally(queue[0], queue[0].start, queue.slice(1));
  else video.pause();
}

function setVideoError(errorMessage) {
  video.hidden = Boolean(errorMessage);
  getElement("no-video").hidden = !errorMessage;
  getElement("no-video").textContent = errorMessage;
  getElement("play-all").disabled = video.hidden || !visibleRallies.length;
}

function openVideo(url, name) {
  video.onerror = () =>
    setVideoError(`${name} cannot be played: it has moved, or this browser cannot read its format. Choose the file below; MP4 (H.264) plays everywhere.`);
  video.src = url;
  setVideoError("");
}

for (const [name, filter] of Object.entries(report.filters)) addFilter(name, filter);
for (const rally of report.rallies) rows.set(rally, renderRallyRow(rally));
form.oninput = applyFilters;
form.onsubmit = (event) => event.preventDefault();
getElement("reset").onclick = () => setFilters({});
getElement("play-all").onclick = () => {
  const [first, ...rest] = visibleRallies.filter((rally) => rally.strokes.length);
  if (first) playRally(first, first.start, rest);
};
getElement("choose-file").onclick = () => getElement("file").click();
getElement("file").onchange = ({ target: { files: [file] } }) => file && openVideo(URL.createObjectURL(file), file.name);
for (const button of document.querySelectorAll("[data-pattern]")) {
  button.onclick = () => setFilters({ pattern: button.dataset.pattern });
}
video.ontimeupdate = video.onended = handleTimeUpdate;
video.onseeking = () => {
  // Seeking outside the rally cancels the automatic stop.
  if (currentRally && (video.currentTime > stopTime || video.currentTime < currentRally.start - secondsBefore - 0.1)) stopTime = null;
};
if (report.video) openVideo(report.video.url, report.video.name);
else setVideoError("This report has no video. If you have the match's video, choose it below, and a click on a rally will play it.");
applyFilters();
selectRally(report.rallies[0]);
