// What the views share: taking input, and showing either a whole result or an error, never a stale one.

import { json } from "./api.js";
import { html } from "./dom.js";
import { errorBox, Question } from "./errors.js";
import { checkSize, droppedFiles } from "./files.js";

export { readText } from "./files.js";

const UNCHOSEN = "?";

export class View {
  #turn = 0;
  #update = null;
  #chosenModel = null;

  constructor(name) {
    this.root = document.getElementById(`${name}-view`);
    this.output = this.root.querySelector(".output");
    this.intake = this.root.querySelector(".intake");
    this.options = this.root.querySelector(".options");
  }

  /** Show the nodes that `work` gives. It is told whether it is still the latest thing asked for. */
  async show(work) {
    const isLatest = this.#replace(html("p.waiting", { role: "status" }, "Working…"));
    const nodes = await work(isLatest).catch((error) => [errorBox(error)]);
    if (!isLatest()) return;
    this.output.replaceChildren(...nodes.filter(Boolean));
    if (this.options?.contains(document.activeElement)) return;
    this.output.focus({ preventScroll: true });
    if (this.output.getBoundingClientRect().top > innerHeight / 2) this.output.scrollIntoView();
  }

  /** Work that is under way is no longer the latest. */
  #replace(...nodes) {
    const turn = ++this.#turn;
    this.output.replaceChildren(...nodes);
    return () => turn === this.#turn;
  }

  /** Wire the intake form: `load` gets a list of files, whether they were dropped, pasted or an example. */
  takeInput(examples, load, forget) {
    const { files, text } = this.intake.elements;
    const take = (given) => {
      this.options.hidden = true;
      forget();
      this.show(async (isLatest) => {
        checkSize(await given);
        const nodes = await load(await given, isLatest);
        if (isLatest()) this.intake.querySelector("details").open = false;
        return nodes;
      });
    };
    const takeText = (content) =>
      take([new File([content], /^\s*[[{]/.test(content) ? "pasted.json" : "pasted.csv")]);

    for (const [title, body] of Object.entries(examples)) {
      const click = () => takeText((text.value = JSON.stringify(body, null, 1)));
      this.intake.querySelector(".examples").append(html("button", { type: "button", click }, title));
    }
    this.intake.addEventListener("submit", (event) => {
      event.preventDefault();
      takeText(text.value);
    });
    files.addEventListener("change", () => {
      const chosen = [...files.files];
      this.intake.reset();
      if (chosen.length) take(chosen);
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, (event) => {
        if (this.root.hidden || !event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        this.intake.classList.toggle("dropping", type === "dragover");
        if (type !== "drop") return;
        this.intake.reset();
        take(droppedFiles(event.dataTransfer));
      });
    }

    const { model, print: printButton, clear } = this.options.elements;
    this.options.addEventListener("submit", (event) => event.preventDefault());
    model.addEventListener("change", () => (this.#chosenModel = model.value));
    printButton.addEventListener("click", () => print());
    clear.addEventListener("click", () => {
      this.#replace();
      forget();
      this.intake.reset();
      this.options.hidden = true;
      this.intake.querySelector("button").focus();
    });
  }

  /** Update, or a choice from a list, shows `result` afresh. Typing takes away the one that no longer applies. */
  onUpdate(result) {
    this.#update = () => this.show(result);
    this.options.addEventListener("submit", this.#update);
    this.options.addEventListener("change", ({ target }) => target.matches("select") && this.#update());
    this.options.addEventListener("input", ({ target }) => {
      if (target.matches("input")) this.#replace(html("p.waiting", "Press Update to see the result."));
    });
  }

  /**
   * Offer every version of the models of one kind, the default first, and keep the user's own choice.
   * `other` names a last entry that is no model, and whose value is "".
   */
  async chooseModel(kind, other) {
    const rank = (model) => 2 * model.default + model.active;
    this.models = (await json("v1/models"))
      .filter((model) => model.kind === kind)
      .toReversed()
      .sort((a, b) => rank(b) - rank(a) || a.name.localeCompare(b.name));
    const choices = this.models.map((model) => {
      const state = model.default ? " (default)" : model.active ? " (in use)" : "";
      return [`${model.name}${state}, ${model.version}`, `${model.name}@${model.version}`];
    });
    if (other) choices.push([other, ""]);
    if (this.models.length && !this.models[0].default) choices.unshift(["Choose a model", UNCHOSEN]);
    const select = this.options.elements.model;
    offer(select, choices);
    if (choices.some(([, value]) => value === this.#chosenModel)) select.value = this.#chosenModel;
  }

  /** The chosen model, as NAME@VERSION. Where the service has no default, the user is asked. */
  model() {
    const select = this.options.elements.model;
    if (select.value !== UNCHOSEN) return select.value;
    const choose = (reference) => {
      select.value = this.#chosenModel = reference;
      this.#update();
    };
    throw new Question(
      "This service has no default model. Which should answer?",
      this.models
        .filter(({ active }) => active)
        .map(({ name, version }) => [name, () => choose(`${name}@${version}`)]),
    );
  }
}

/** Fill a select with [text, value] pairs. It is shown only where there is a choice. */
export function offer(select, choices) {
  select.replaceChildren(...choices.map(([text, value]) => new Option(text, value)));
  select.closest("label").hidden = choices.length < 2;
}
