// One component for each screen.
import { PRIORITIES, STATUSES, TEAMS, articles, settings, tickets } from "/data.js";
import { define, safe } from "/widgets.js";

const choice = (id, label, options, chosen) =>
  `<desk-select id="${id}" label="${label}" options="${options}" chosen="${chosen}"></desk-select>`;

// Ends a form with a button. `save` gets the form's values and returns what to announce.
function form(root, fields, button, save) {
  root.innerHTML = `${fields}<p><desk-button>${button}</desk-button></p><p role="status"></p>`;
  const status = root.querySelector("[role=status]");
  root.querySelector("desk-button").onclick = () => {
    const values = [...root.querySelectorAll("[id]")].map((field) => [field.id, field.value]);
    status.textContent = "Working…";
    setTimeout(() => (status.textContent = save(Object.fromEntries(values))), 300);
  };
}

define("view-home", (root) => {
  root.innerHTML = "<h1>Overview</h1><p>Checking services…</p>";
  setTimeout(() => (root.querySelector("p").textContent = "All services are running."), 300);
});

define("view-tickets", (root) => {
  root.innerHTML = `<h1>Tickets</h1><a href="#/new">New ticket</a>
    <desk-field id="q" label="Search tickets" type="search"></desk-field>
    ${choice("status", "Status", ["Any", ...STATUSES])}<p role="status"></p>
    <table cellpadding="6"></table>`;
  const [words, status] = ["q", "status"].map((id) => root.getElementById(id));
  const list = () => {
    const q = words.value.toLowerCase();
    const found = tickets.filter((t) =>
      t.subject.toLowerCase().includes(q) && ["Any", t.status].includes(status.value));
    root.querySelector("[role=status]").textContent =
      `${found.length} found with status ${status.value}${q && ` matching ${q}`}`;
    root.querySelector("table").innerHTML = found.map((t) => `<tr><td>#${t.id}</td>
      <td><a href="#/ticket/${t.id}">${safe(t.subject)}</a></td>
      <td>${t.status}</td><td>${t.priority}</td><td>${t.team}</td></tr>`).join("");
  };
  words.oninput = status.onchange = () => setTimeout(list, 200);
  setTimeout(list, 300);
});

define("view-ticket", (root, _, given) => {
  const ticket = tickets.find((t) => t.id === Number(given("item")));
  if (!ticket) return void (root.innerHTML = "<h1>No such ticket</h1>");
  const fields = `<h1>#${ticket.id} ${safe(ticket.subject)}</h1>
    ${choice("status", "Status", STATUSES, ticket.status)}
    ${choice("priority", "Priority", PRIORITIES, ticket.priority)}
    ${choice("team", "Assigned team", TEAMS, ticket.team)}`;
  form(root, fields, "Save changes", (values) => {
    Object.assign(ticket, values);
    return `Ticket ${ticket.id} saved: ${ticket.status}, ${ticket.priority}, ${ticket.team}.`;
  });
});

define("view-new", (root) => {
  const fields = `<h1>New ticket</h1><desk-field id="subject" label="Subject"></desk-field>
    <desk-field id="place" label="Location"></desk-field>
    ${choice("priority", "Priority", PRIORITIES, "Normal")}`;
  form(root, fields, "Save draft", ({ subject, place, priority }) =>
    subject ? `Draft saved: ${subject}, ${place}, ${priority}.` : "A subject is required.");
});

define("view-knowledge", (root) => {
  const links = (group) => Object.keys(articles[group])
    .map((title) => `<p><a href="#/article/${encodeURIComponent(title)}">${title}</a></p>`);
  root.innerHTML = "<h1>Knowledge base</h1>" + Object.keys(articles)
    .map((group) => `<details><summary>${group}</summary>${links(group).join("")}</details>`)
    .join("<br>");
});

define("view-article", (root, _, given) => {
  const text = Object.assign({}, ...Object.values(articles))[given("item")];
  root.innerHTML = `<h1>${given("item")}</h1><p>${text ?? "No such article."}</p>`;
});

define("view-settings", (root) => {
  const fields = `<h1>Settings</h1>
    <desk-switch id="dark" label="Dark theme" on="${settings.dark}"></desk-switch>
    <desk-switch id="sounds" label="Notification sounds" on="${settings.sounds}"></desk-switch>
    ${choice("zone", "Time zone", ["UTC", "Europe/Berlin", "Asia/Tokyo"], settings.zone)}`;
  form(root, fields, "Save settings", (values) => {
    const { dark, sounds, zone } = Object.assign(settings, values);
    return `Saved: ${dark ? "dark" : "light"} theme, sounds ${sounds ? "on" : "off"}, ${zone}.`;
  });
});

define("view-login", (root) => {
  const fields = `<h1>Agent sign-in</h1><desk-field id="user" label="User name"></desk-field>
    <desk-field id="password" label="Password" type="password"></desk-field>`;
  form(root, fields, "Sign in", ({ user, password }) => {
    if (user !== "agent7" || password !== "desk-pass-19") return "Wrong user name or password.";
    settings.user = user;
    location.hash = "#/home";
    return "";
  });
});
