// Reads one frame: its rendered text, and each control that a person could use.
// Nothing is cut short here, since half of a secret could no longer be recognised.
() => {
  const CONTROL = `a[href], button, input, select, textarea, summary, [onclick],
    [contenteditable=""], [contenteditable=true], [role=button], [role=link], [role=tab],
    [role^=menuitem], [role=option], [role=checkbox], [role=radio], [role=switch], [role=treeitem],
    [role=combobox]`;
  const FIELD = "input, select, textarea";
  const SCRIPTED = `[onclick], [onchange], [data-method], [data-turbo-method], [hx-post],
    [hx-delete]`;
  const SHORT = 200;
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const short = (text) => (text.length <= SHORT ? text : "");
  const parent = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const within = (node, selector) => {
    while (node && !node.matches(selector)) node = parent(node);
    return node;
  };
  const children = (node) => {
    const slotted = node.assignedNodes?.() ?? [];
    return slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
  };

  const texts = new Map(), found = [], headings = [], notices = [], overlays = [], filled = [];
  let busy = false;
  const walk = (node, isVisible) => {
    if (node.nodeType === Node.TEXT_NODE) return isVisible ? node.data : "";
    if (node.nodeType !== Node.ELEMENT_NODE || node.matches("script, style, noscript")) return "";
    const style = getComputedStyle(node);
    if (style.display !== "contents" && !node.checkVisibility()) return "";
    const shown = style.visibility === "visible";
    if (shown && node.matches(CONTROL)) found.push(node);
    if (node.matches(FIELD)) {
      if (node.type !== "password") filled.push(node.value, node.placeholder, node.innerText);
      return " ";
    }
    let text = "";
    const isShut = node.matches("details:not([open])");
    for (const child of children(node)) text += walk(child, shown && !isShut);
    if (node.isContentEditable) {
      filled.push(text);
      text = "";
    }
    texts.set(node, text);
    if (shown) {
      if (node.matches("h1, h2, h3, [role=heading]")) headings.push(node);
      if (node.matches("[role=status], [role=alert], output, [class*=error]")) notices.push(node);
      if (style.position === "fixed") overlays.push(node);
      busy ||= node.matches("[aria-busy=true]");
    }
    return /^(inline|contents)$/.test(style.display) && !node.matches("br") ? text : ` ${text} `;
  };
  const text = tidy(document.body ? walk(document.body, true) : "");
  const textOf = (node) => tidy(node?.nodeType === Node.TEXT_NODE ? node.data : texts.get(node));

  const topAt = (x, y) => {
    let top = document.elementFromPoint(x, y), inner;
    while ((inner = top?.shadowRoot?.elementFromPoint(x, y)) && inner !== top) top = inner;
    return top;
  };
  const holds = (outer, node) => {
    while (node && node !== outer) node = parent(node);
    return Boolean(node);
  };
  const screens = overlays.filter((each) => {
    const box = each.getBoundingClientRect();
    return box.width > 0.9 * innerWidth && box.height > 0.9 * innerHeight;
  });
  const modal = document.querySelector("dialog:modal");
  const isVeiled = screens.some((each) => holds(each, topAt(2, innerHeight / 2)));

  const kindOf = (el) => {
    const role = el.getAttribute("role") ?? "", type = el.matches("input") ? el.type : "";
    if (el.matches("select")) return "select";
    if (/radio/.test(type + role)) return "radio";
    if (/checkbox|switch/.test(type + role)) return "checkbox";
    if (el.matches("button") || /submit|button|image|reset/.test(type + role)) return "button";
    if (el.matches(FIELD) || el.isContentEditable) return "field";
    return el.matches("a[href], summary, [role], tr, li") ? "link" : "button";
  };
  const before = (el) => {
    for (let node = el, depth = 0; node && depth < 3; node = parent(node), depth++) {
      for (let other = node.previousSibling; other; other = other.previousSibling) {
        if (other.matches?.(FIELD) || other.querySelector?.(FIELD)) return "";
        if (textOf(other)) return short(textOf(other));
      }
    }
    return "";
  };
  const nameOf = (el, kind) => {
    const ids = el.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
    const isToggle = kind === "checkbox" || kind === "radio";
    return tidy(
      tidy(ids.map((id) => textOf(el.getRootNode().getElementById(id))).join(" ")) ||
        el.getAttribute("aria-label") ||
        tidy([...(el.labels ?? [])].map(textOf).join(" ")) ||
        (kind === "button" && el.matches("input") && (el.value || el.alt || "Submit")) ||
        textOf(el) ||
        el.getAttribute("placeholder") ||
        el.getAttribute("title") ||
        el.querySelector("img[alt]")?.alt ||
        (isToggle && short(textOf(el.nextSibling))) ||
        (kind !== "link" && kind !== "button" && (before(el) || el.name)) ||
        "",
    );
  };
  // The row, card or sentence that tells one "Edit" from another.
  const contextOf = (el, name) => {
    const group = /^(yes|no)$/i.test(name) && within(el, "details, fieldset");
    if (group) return short(textOf(group.querySelector("summary, legend")));
    let node = parent(el);
    for (let depth = 0; node && depth < 4; node = parent(node), depth++) {
      const around = textOf(node);
      if (around.length > SHORT) break;
      if (around === name || node.matches("td, th")) continue;
      if (node.matches("body, nav")) break;
      const others = [...node.querySelectorAll("a, button")].map(textOf).join("");
      const hasProse = around.replaceAll(" ", "").length > others.replaceAll(" ", "").length + 2;
      if (hasProse || (node.matches("tr") && node.querySelector("th"))) return around;
    }
    return "";
  };

  const forms = [], elements = [], controls = [];
  for (const el of found) {
    const box = el.getBoundingClientRect(), kind = kindOf(el);
    if (el.matches(":disabled, [aria-disabled=true], [type=file], [type=reset]")) continue;
    if (!box.width || !box.height || box.right + scrollX < 0 || box.bottom + scrollY < -500) continue;
    if (el.matches("details[open] > summary")) continue; // it could only hide things
    if (el.readOnly || within(el, "[inert]") || (modal && !holds(modal, el))) continue;
    const x = box.x + box.width / 2, y = box.y + box.height / 2;
    const inView = x >= 0 && y >= 0 && x < innerWidth && y < innerHeight;
    const covered = inView && !holds(el, topAt(x, y));
    if (isVeiled && (inView ? covered : !screens.some((each) => holds(each, el)))) continue;
    const name = nameOf(el, kind), form = el.form ?? within(el, "form");
    if (form && !forms.includes(form)) forms.push(form);
    const choices = kind === "select" ? [...el.options] : [];
    const typed = kind === "field" ? (el.value ?? el.innerText) : "";
    const hints = ["name", "id", "autocomplete", "placeholder"].map((key) => el.getAttribute(key));
    elements.push(el);
    controls.push({
      kind,
      name,
      context: contextOf(el, name),
      href: el.matches("a[href]") ? String(el.href) : "",
      type: el.type ?? "",
      hints: kind === "field" ? tidy(hints.join(" ")) : "",
      value: el.type === "password" ? typed && "(hidden)" : typed || tidy(el.selectedOptions?.[0]?.label),
      choices: choices.map((each) => (each.matches(":disabled") ? "" : tidy(each.label))),
      checked: el.checked === true || el.getAttribute("aria-checked") === "true",
      form: form ? forms.indexOf(form) + 1 : 0,
      target: form ? (el.getAttribute("formaction") ?? form.getAttribute("action")) || location.href : "",
      posts: /post/i.test(form?.getAttribute("method") ?? ""),
      is_search: kind === "field" && (el.type === "search" || Boolean(within(el, "search, [role=search]")) ||
        /\bsearch|^q\b/i.test(`${el.name ?? ""} ${name} ${el.placeholder ?? ""}`)),
      in_menu: Boolean(within(el, "nav, header, [role=navigation], [role=tablist], [role=menu]")),
      is_scripted: el.matches(SCRIPTED),
      in_view: inView,
      covered,
      dialog: textOf(within(el, "dialog, [role=dialog], [role=alertdialog]")),
    });
  }

  const own = headings.filter((each) => textOf(each) && !within(each, "nav, aside, footer"));
  const main = own.filter((each) => !within(each, "body > header, [role=banner]"));
  const pool = main.length ? main : own;
  const heading = pool.find((each) => each.matches("h1")) ?? pool[0];
  const next = heading?.nextElementSibling;
  const data = {
    title: tidy(document.title),
    heading: tidy([heading, next?.matches("h2") && next].map(textOf).join(" ")),
    text,
    filled: filled.join(" "), // a field that cannot be used is still pictured
    notices: [...new Set(notices.map(textOf).filter(short))],
    controls,
    busy: busy || (isVeiled && !controls.length),
    area: innerWidth * innerHeight,
    scroll: Math.round(scrollY),
    can_scroll: scrollY + innerHeight < (document.scrollingElement?.scrollHeight ?? 0) - 8,
  };
  return { elements, json: JSON.stringify(data, (_, v) => v?.toWellFormed?.() ?? v) };
}
