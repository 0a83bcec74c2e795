// Renders the video, text lines, downloads and report. Gradio supplies `element`, `props` and `watch`.
// `props.value` holds a run's updates as JSON lines. Their text is inserted only as text nodes.

const host = element.querySelector(".viewer");
// Gradio re-renders the component on every update. It skips a shadow tree, so the video keeps playing.
const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
const findElement = (selector) => root.querySelector(selector);
const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
let appliedText, video, track, lines, currentGroup;

function resetViewer() {
  root.innerHTML = props.markup;
  [appliedText, lines, currentGroup] = ["", [], ""];
  findElement("#hint").textContent = props.hint;
  video = findElement("video");
  video.ontimeupdate = () => highlightLine(lines.findLast((line) => line.display_s <= video.currentTime));
}

function highlightLine(line) {
  const current = findElement(".current");
  if (current === line?.button) return;
  current?.classList.remove("current");
  line?.button.classList.add("current");
  const list = findElement("#lines");
  if (line && !list.matches(":hover")) list.scrollTop = line.button.offsetTop - list.clientHeight / 2;
}

function addLine(line) {
  const list = findElement("#lines");
  const wasAtEnd = list.scrollTop + list.clientHeight >= list.scrollHeight - 4;
  if (line.group !== currentGroup) list.append(createElement("h3", { textContent: (currentGroup = line.group) }));
  const button = createElement("button", { className: "line", title: "Watch this" });
  for (const field of ["time", "text", "tag"]) button.append(createElement("span", { className: field, textContent: line[field] }));
  button.onclick = () => {
    video.currentTime = line.seek_s;
    video.play().catch(() => {}); // The promise rejects if a later click interrupts playback.
  };
  list.append(button);
  lines.push({ ...line, button });
  findElement("#hint").hidden = true;
  findElement("#count").textContent = lines.length === 1 ? "1 line" : `${lines.length} lines`;
  if (wasAtEnd && video.paused) list.scrollTop = list.scrollHeight;
}

const updateHandlers = {
  run() {},
  line: addLine,
  video(url) {
    Object.assign(video, { src: url, controls: true });
    track = Object.assign(video.addTextTrack("subtitles", "Courtside", "en"), { mode: "showing" });
  },
  cues: (cues) => cues.forEach((cue) => track.addCue(new VTTCue(...cue))),
  status(text) {
    findElement("#status").textContent = text;
    if (!text && track && !lines.length) findElement("#hint").textContent = "There is nothing to show for this video.";
  },
  error: (text) => Object.assign(findElement("#error"), { textContent: text, hidden: false }),
  note: (text) => findElement("#notes").append(createElement("p", { textContent: text })),
  download: ({ label, name, url }) => findElement("#downloads").append(createElement("a", { textContent: label, download: name, href: url })),
  report(url) {
    const frame = Object.assign(findElement("iframe"), { src: url, hidden: false });
    frame.onload = () => {
      const reportBody = frame.contentDocument.body;
      new ResizeObserver(() => (frame.style.height = `${reportBody.offsetHeight + 1}px`)).observe(reportBody);
    };
  },
};

function applyUpdates() {
  const text = props.value ?? "";
  if (!text.startsWith(appliedText)) resetViewer();
  for (const row of text.slice(appliedText.length).split("\n").filter(Boolean)) {
    for (const [updateType, value] of Object.entries(JSON.parse(row))) updateHandlers[updateType](value);
  }
  appliedText = text;
}

host.markStopped = () => void (findElement("#status").textContent &&= "Stopped");
resetViewer();
applyUpdates();
watch("value", applyUpdates);
