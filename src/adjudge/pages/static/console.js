// The server renders and escapes every page. This file adds the keys, and swaps pages in.
"use strict";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const labelled = JSON.parse(sessionStorage.getItem("labelled") ?? "[]");
const skipped = [];
let busy = false;

async function call(path, body) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": one("meta[name=csrf]").content };
  const options = body === undefined ? {} : { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached. Nothing was changed.");
  });
  if (response.ok) return response.text();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail?.message ?? detail?.map((each) => each.msg).join(" ") ?? "Reload the page.");
}

function say(text, isProblem = false) {
  one("#toast p").textContent = text;
  one("#toast").classList.toggle("bad", isProblem);
  one("#toast button").hidden = !text || !labelled.length || !one("#queue, #case");
  sessionStorage.setItem("labelled", JSON.stringify(labelled.slice(-50)));
}

// One at a time, so that a second key press never lands on a case that has not been seen.
async function act(action, target) {
  if (busy) return;
  busy = true;
  try {
    await action(target);
  } catch (error) {
    say(error.message, true);
  } finally {
    busy = false;
  }
}

async function refresh(wanted) {
  const url = new URL(location);
  if (one("#queue")) {
    for (const id of skipped.slice(-100)) url.searchParams.append("skip", id);
    if (wanted) url.searchParams.set("case", wanted);
  }
  const page = new DOMParser().parseFromString(await call(url), "text/html");
  one("main").replaceChildren(...one("main", page).children);
  one("main").focus({ preventScroll: true });
  scrollTo(0, 0);
  loadExtras();
}

function loadExtras() {
  for (const section of all("[data-load]")) {
    call(section.dataset.load).then((html) => {
      section.innerHTML = html;
      section.hidden = !html.trim();
    }, () => {});
  }
  one("[data-follow]")?.click();
}

const isChanged = (select) => !select.selectedOptions[0].defaultSelected && select.value;

async function label(outcome, selects, confirms = false) {
  const { id } = one("#case").dataset;
  const pairs = selects.filter((each) => each.value).map((each) => [each.dataset.question, each.value]);
  const answers = Object.fromEntries(pairs.map((pair) => pair.map((each) => JSON.parse(each))));
  const note = one("#note").value.trim() || null;
  const done = JSON.parse(await call(`/console/ledger/${id}/answer`, { outcome, answers, note, confirms }));
  if (done.changed) labelled.push(done.id);
  if (done.queued) skipped.push(id);
  await refresh();
  say(done.message);
}

async function retract(id) {
  const { message } = JSON.parse(await call(`/console/ledger/${id}/undo`, {}));
  if (skipped.includes(id)) skipped.splice(skipped.indexOf(id), 1);
  if (one("#queue") || one("#case")?.dataset.id === id) await refresh(id);
  say(message);
}

const actions = {
  pick: (button) => label(JSON.parse(button.dataset.value), all("[data-question]").filter(isChanged)),
  confirm() {
    const selects = all("[data-question]");
    // Once another answer is corrected, the rules say what follows.
    return label(selects.some(isChanged) ? null : JSON.parse(one("#case").dataset.proposal), selects, true);
  },
  save: () => label(null, all("[data-question]")),
  skip() {
    skipped.push(one("#case").dataset.id);
    return refresh();
  },
  undo: () => (labelled.length ? retract(labelled.pop()) : say("There is nothing to undo.")),
  retract: () => retract(one("#case").dataset.id),
  async signOut() {
    await call("/console/sign-out", {});
    sessionStorage.clear();
    location.assign("/");
  },
  addQuestion() {
    one("#questions").append(one("#blank").content.cloneNode(true));
    one("#questions > :last-child input").focus();
  },
  removeQuestion: (button) => button.closest("fieldset").remove(),
  async copy(button) {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent);
    say(navigator.clipboard ? "Copied." : "Selected: copy it with your keyboard.");
  },
  async ask(form) {
    const read = (root, name) => one(`[name=${name}]`, root).value;
    const fields = ["name", "type", "instructions", "options"];
    const questions = all("fieldset", form).map((set) => Object.fromEntries(fields.map((name) => [name, read(set, name)])));
    one("#result").innerHTML = await call("/console/playground", { state: read(form, "state"), model: read(form, "model"), questions });
    say("");
  },
};

const matches = () => all("#options li:not([hidden]) button");

function highlight(button) {
  one("#options .next")?.classList.remove("next");
  button?.classList.add("next");
  button?.scrollIntoView({ block: "nearest" });
}

function find(query) {
  const folded = (text) => text.toLowerCase().replaceAll("_", " ").trim();
  const words = folded(query).split(/\s+/);
  for (const row of all("#options li")) {
    row.hidden = !words.every((word) => folded(one(".name", row).textContent).includes(word));
  }
  const name = (button) => folded(JSON.parse(button.dataset.value));
  const found = matches();
  const tests = [(each) => name(each) === folded(query), (each) => name(each).startsWith(folded(query)), () => true];
  highlight(query.trim() ? tests.map((test) => found.find(test)).find(Boolean) : null);
  one("#none").hidden = found.length > 0;
}

function keyInSearch(event) {
  const found = matches();
  const at = found.indexOf(one("#options .next"));
  if (event.key === "ArrowDown") highlight(found[Math.min(at + 1, found.length - 1)]);
  else if (event.key === "ArrowUp") highlight(found[Math.max(at - 1, 0)]);
  else if (event.key === "Enter" && !event.repeat) found[at]?.click();
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  // In a field, every key is text.
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") one("main").focus({ preventScroll: true });
    else if (target.id === "find" && one("#options")) keyInSearch(event);
    return;
  }
  if (event.repeat && key === "Enter") return event.preventDefault();
  if (event.repeat || (key === "Enter" && target.closest("a, button, summary"))) return;
  const field = { "/": one("#find"), n: one("#note") }[key.toLowerCase()];
  const button = /^[1-9]$/.test(key)
    ? one(`[data-key="${key}"]`)
    : { enter: one("[data-act=confirm]"), s: one("[data-act=skip]"), u: one("#queue, #case") && one("[data-act=undo]") }[key.toLowerCase()];
  if (!field && !button) return;
  event.preventDefault();
  field ? field.focus() : button.click();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-act]");
  if (button && event.detail < 2) act(actions[button.dataset.act], button);
});

document.addEventListener("input", ({ target }) => {
  if (target.id === "find" && one("#options")) find(target.value);
  if (target.name === "type") one("[data-options]", target.closest("fieldset")).hidden = target.value === "noul";
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "playground") return;
  event.preventDefault();
  act(actions.ask, event.target);
});

loadExtras();
