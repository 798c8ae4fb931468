// Controls that keep their insides in a shadow root.
export const safe = (text) => String(text).replace(/[&<>"]/g, (c) => `&#${c.charCodeAt(0)};`);

export function define(name, draw) {
  customElements.define(name, class extends HTMLElement {
    connectedCallback() {
      const root = this.attachShadow({ mode: "open" });
      draw(root, this, (attribute) => safe(this.getAttribute(attribute) ?? ""));
    }
  });
}

define("desk-button", (root) => {
  root.innerHTML = `<button style="padding: 8px 16px"><slot></slot></button>`;
});

define("desk-field", (root, host, given) => {
  root.innerHTML = `<p><label for="f">${given("label")}</label>
    <input id="f" type="${given("type") || "text"}"></p>`;
  Object.defineProperty(host, "value", { get: () => root.getElementById("f").value.trim() });
});

define("desk-select", (root, host, given) => {
  const options = given("options").split(",")
    .map((o) => `<option ${o === given("chosen") ? "selected" : ""}>${o}</option>`);
  root.innerHTML = `<p><label for="f">${given("label")}</label>
    <select id="f">${options.join("")}</select></p>`;
  Object.defineProperty(host, "value", { get: () => root.getElementById("f").value });
  root.addEventListener("change", () => host.dispatchEvent(new Event("change")));
});

define("desk-switch", (root, host, given) => {
  host.value = given("on") === "true";
  root.innerHTML = `<style>
      div { width: 40px; height: 20px; border-radius: 10px; background: #bbb; cursor: pointer }
      [aria-checked=true] { background: #27c }
    </style><p id="name">${given("label")}</p>
    <div role="switch" tabindex="0" aria-labelledby="name" aria-checked="${host.value}"></div>`;
  const knob = root.querySelector("div");
  knob.onclick = () => knob.setAttribute("aria-checked", (host.value = !host.value));
  knob.onkeydown = (event) => event.key === " " && knob.click();
});
