import type { InputBlock, Option } from "../slack/block-kit.ts";
import { valueOf } from "../slack/payloads.ts";
import type { View } from "../slack/workspace.ts";
import { blockWithControls } from "./controls.ts";
import { html } from "./libraries.ts";
import { href, type Place } from "./place.ts";

/** `errors` are by block ID. */
export function modalHtml({ workspace, user }: Place, errors: Record<string, string> = {}): string {
  const modal = workspace.modals.get(user);
  if (modal?.type !== "modal") return "";
  const blocks = modal.blocks.map((block) =>
    block.type === "input"
      ? inputHtml(modal, block, errors[block.block_id ?? ""])
      : blockWithControls(block, modal.id, workspace),
  );
  return html`<div class="backdrop">
    <form
      class="dialog"
      role="dialog"
      aria-modal="true"
      tabindex="-1"
      aria-label="${modal.title.text}"
      hx-post="modal/submit"
      hx-target="#modal"
    >
      <h2>${modal.title.text}</h2>
      !${blocks}
      <footer>
        <button type="button" hx-post="modal/close" data-dismiss>${modal.close?.text ?? "Cancel"}</button>
        !${modal.submit ? html`<button class="primary">${modal.submit.text}</button>` : ""}
      </footer>
    </form>
  </div>`;
}

export function suggestionsHtml(field: string, options: Option[]): string {
  if (options.length === 0) return html`<p class="empty">No results</p>`;
  return options.map((option) => choice(field, option, option.text.text)).join("");
}

/** Pressing an option chooses it, or takes it back if it was chosen. */
function choice(field: string, { value, text }: Option, label: string): string {
  const url = href("modal/choose", { field, value, label: text.text });
  return html`<button type="button" hx-post="${url}" hx-target="#modal">${label}</button>`;
}

function inputHtml(modal: View, input: InputBlock, error: string | undefined): string {
  return html`<div class="field">
    <label for="field-${input.block_id}">
      ${input.label.text} !${input.optional ? html`<small>(optional)</small>` : ""}
    </label>
    !${elementHtml(modal, input)} !${input.hint ? html`<small>${input.hint.text}</small>` : ""}
    !${error ? html`<small class="error" role="alert">${error}</small>` : ""}
  </div>`;
}

function elementHtml(modal: View, input: InputBlock): string {
  const { block_id: field = "", element } = input;
  const value = valueOf(modal, input);
  const placeholder = element.placeholder?.text;
  const shared = html`id="field-${field}" placeholder="${placeholder}"`;
  const saved = html`name="${field}" hx-post="modal/fill" hx-target="#modal" hx-swap="none"`;
  if (typeof value === "string") {
    return element.type === "plain_text_input" && element.multiline
      ? html`<textarea !${shared} !${saved} rows="3">${value}</textarea>`
      : html`<input !${shared} !${saved} value="${value}" autocomplete="off" />`;
  }
  if (element.type === "static_select") {
    const options = element.options.map((option) => {
      const selected = option.value === value[0]?.value ? "selected" : "";
      return html`<option value="${option.value}" ${selected}>${option.text.text}</option>`;
    });
    return html`<select !${shared} !${saved}>
      <option value="" hidden>${placeholder}</option>
      !${options}
    </select>`;
  }
  return html`<div class="chosen">
      !${value.map((option) => choice(field, option, `${option.text.text} ×`))}
    </div>
    <input
      !${shared}
      type="search"
      name="query"
      form="none"
      autocomplete="off"
      hx-get="${href("modal/suggest", { field })}"
      hx-trigger="focus, input delay:150ms"
      hx-sync="this:replace"
      hx-target="next .suggestions"
    />
    <div class="suggestions"></div>`;
}
