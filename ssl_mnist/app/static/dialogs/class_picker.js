// A combobox that searches the classes by name, or adds a class.

import { getClasses } from "../classes.js";
import { callApi, requestRender, requestSync } from "../client.js";
import { Img, Key, Name } from "../components.js";
import { h, isComposing, patchNode } from "../dom.js";
import { dialog, openDialog } from "./dialog.js";

const normalizeText = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

/** Return the classes whose names contain `query`, best match first, and `query` itself if it is new. */
function searchClasses(query, { canAdd, renamedClass }) {
  const getOffset = ({ name }) => normalizeText(name).indexOf(normalizeText(query));
  const getRank = (entry) => (entry.name === query ? -1 : getOffset(entry));
  const matches = getClasses().filter((entry) => entry.name !== renamedClass && getOffset(entry) >= 0);
  if (query) matches.sort((a, b) => getRank(a) - getRank(b) || a.name.length - b.name.length);
  if (!query || !canAdd || query === renamedClass || matches[0]?.name === query) return matches;
  const newClass = { name: query, isNew: true };
  return renamedClass || /^\d+$/.test(query) ? [newClass, ...matches] : [...matches, newClass]; // 1 does not abbreviate 10
}

export function openClassPicker({ title, onSelect, query = "", canAdd = true, renamedClass = null }) {
  let options, activeName; // by name, because the classes can change while the dialog is open
  const aria = { role: "combobox", "aria-label": "Class", "aria-controls": "options", "aria-expanded": "true" };
  const input = h("input", { dir: "auto", placeholder: "Type a name", spellcheck: "false", ...aria, oninput: resetChoice, onkeydown: handleKeyDown });
  const results = h("div");
  const errorMessage = h("p.error-message", { role: "alert" });
  const getQuery = () => input.value.trim();
  const getActiveIndex = () => options.findIndex(({ name }) => name === activeName);

  /** Part of a class's name may also be a new class, so it has no default: Enter only highlights a match. */
  function resetChoice() {
    const [first] = searchClasses(getQuery(), { canAdd, renamedClass });
    const isUnambiguous = !canAdd || first?.name.toLowerCase() === getQuery().toLowerCase();
    activeName = isUnambiguous ? first?.name : undefined;
    errorMessage.replaceChildren();
    renderOptions();
  }

  function renderOptions() {
    options = searchClasses(getQuery(), { canAdd, renamedClass });
    const Item = (option, index) =>
      h(
        "li",
        { id: `option-${index}`, role: "option", "aria-selected": `${option.name === activeName}`, onclick: () => selectOption(option) },
        option.example_index == null ? h("span.no-example", option.isNew && "+") : Img(option.example_index),
        Name(option.name),
        h("span.muted", option.isNew ? (renamedClass ? "rename" : "new class") : renamedClass && "merge"),
        !option.isNew && !renamedClass && Key(option.key),
      );
    const isAmbiguous = options.length > 1 && options.at(-1).isNew;
    const hint = isAmbiguous && h("p.muted", "Choose with ↓ and Enter. Shift+Enter adds the new class.");
    patchNode(results, h("div", h("ul", { id: "options", role: "listbox" }, options.map(Item)), hint));
    input.setAttribute("aria-activedescendant", activeName ? `option-${getActiveIndex()}` : "");
  }

  function handleKeyDown(event) {
    if (isComposing(event) || !options.length || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    const index = getActiveIndex();
    if (event.key === "Enter") {
      const option = (event.shiftKey && options.find(({ isNew }) => isNew)) || options[index];
      if (event.repeat) return;
      if (option) return selectOption(option);
    }
    activeName = options.at(event.key === "ArrowUp" ? Math.max(index, 0) - 1 : (index + 1) % options.length).name;
    renderOptions();
    results.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
  }

  async function selectOption({ name, isNew }) {
    if (isNew) {
      try {
        name = await callApi("add_class", { name });
      } catch (error) {
        return errorMessage.replaceChildren(error.message);
      }
      await requestSync(); // for its shortcut
    }
    if (!dialog.open || !input.isConnected) return; // the dialog was closed during the request
    dialog.close();
    onSelect(name);
    requestRender();
  }

  function handleRender() {
    if (dialog.open && input.isConnected) renderOptions();
    else removeEventListener("render", handleRender);
  }

  openDialog(h(".class-picker", h("h2", title), input, results, errorMessage));
  addEventListener("render", handleRender);
  input.value = query;
  resetChoice();
}
