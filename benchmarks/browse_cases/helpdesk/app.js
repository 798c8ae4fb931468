// The shell: navigation, the router, and an overlay that covers the page while a screen loads.
import { settings } from "/data.js";
import "/views.js";
import { define } from "/widgets.js";

const VIEWS = ["home", "tickets", "ticket", "new", "knowledge", "article", "settings", "login"];

define("desk-app", (root) => {
  root.innerHTML = `<style>
      nav { background: #234; color: #fff; padding: 18px 32px }
      nav a { color: #fff; margin-right: 24px }
      main { padding: 8px 32px }
      #overlay { position: fixed; inset: 0; background: #fffd; padding: 40vh 0; text-align: center }
    </style><nav></nav><main></main><div id="overlay" aria-busy="true">Loading…</div>`;
  const overlay = root.getElementById("overlay");
  let timer;
  const show = () => {
    const [, name, item = ""] = location.hash.split("/");
    const view = document.createElement(`view-${VIEWS.includes(name) ? name : "home"}`);
    view.setAttribute("item", decodeURIComponent(item));
    root.querySelector("nav").innerHTML = `<a href="#/home">Overview</a>
      <a href="#/tickets">Tickets</a> <a href="#/knowledge">Knowledge base</a>
      <a href="#/settings">Settings</a>
      ${settings.user ? `Signed in as ${settings.user}` : `<a href="#/login">Agent sign-in</a>`}`;
    root.querySelector("main").replaceChildren(view);
    overlay.hidden = true;
  };
  const load = (delay) => {
    overlay.hidden = false;
    clearTimeout(timer);
    timer = setTimeout(show, delay);
  };
  addEventListener("hashchange", () => load(500));
  load(900);
});
