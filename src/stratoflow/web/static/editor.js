// Line numbers for the Pig editor, with the line of an error marked.
import { whenDrawn } from "./page.js";

const editor = document.querySelector(".editor");
if (editor) {
  const [gutter, area] = editor.children;
  const line = editor.closest("form").elements.line;
  let plan = null;

  const number = () => {
    const numbers = area.value.split("\n").map((_, index) => {
      const each = document.createElement("div");
      each.textContent = index + 1;
      each.classList.toggle("wrong", index + 1 === Number(editor.dataset.line));
      return each;
    });
    gutter.replaceChildren(...numbers);
    gutter.scrollTop = area.scrollTop;
  };

  const goToWrongLine = () => {
    const lines = area.value.split("\n").slice(0, editor.dataset.line);
    const end = lines.join("\n").length;
    area.focus();
    area.setSelectionRange(end, end);
    area.scrollTop = (lines.length - 5) * gutter.firstChild.offsetHeight;
  };

  area.value = sessionStorage.script ?? "";
  line.value = sessionStorage.parameters ?? "";
  line.addEventListener("input", () => (sessionStorage.parameters = line.value));
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  area.addEventListener("input", () => {
    sessionStorage.script = area.value;
    delete editor.dataset.line;
    number();
  });
  area.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
  });
  whenDrawn(() => {
    const before = plan;
    plan = new URLSearchParams(location.search).get("plan");
    number();
    if (editor.dataset.line && plan !== before) goToWrongLine();
  });
}
