import { blockHtml } from "./block-html.ts";
import { html } from "./libraries.ts";
import { href } from "./place.ts";
import type { Block, Confirm } from "../slack/block-kit.ts";
import { buttonsOf, type Button } from "../slack/reading.ts";
import type { Workspace } from "../slack/workspace.ts";

/** Includes the value, so that a button pressed on an old version of a card never stands for a newer one. */
export function keyOf({ control, label, value }: Button): string {
  return JSON.stringify([control.action_id, label, value]);
}

/** `on` is the message's timestamp or the view's ID. */
export function blockWithControls(block: Block, on: string, workspace: Workspace): string {
  const buttons = buttonsOf({ blocks: [block] });
  const controls = [...new Set(buttons.map((button) => button.control))].map((control) =>
    controlHtml(
      buttons.filter((button) => button.control === control),
      on,
    ),
  );
  if (block.type === "actions") return html`<div class="actions">!${controls}</div>`;
  if (controls.length === 0) return blockHtml(block, workspace);
  return html`<div class="with-accessory">!${blockHtml(block, workspace)} !${controls}</div>`;
}

export function confirmDialog(
  confirm: Confirm,
  click: { on: string; key: string },
  workspace: Workspace,
): string {
  // A stray Enter must not destroy anything.
  const isDangerous = confirm.style === "danger";
  return html`<div class="backdrop">
    <div class="dialog" role="alertdialog" aria-modal="true" tabindex="-1" aria-label="${confirm.title.text}">
      <h2>${confirm.title.text}</h2>
      !${blockHtml({ type: "section", text: confirm.text }, workspace)}
      <footer>
        <button hx-get="nothing" data-dismiss ${isDangerous ? "autofocus" : ""}>${confirm.deny.text}</button>
        <button
          class="${confirm.style ?? "primary"}"
          hx-post="${href("click", { ...click, confirmed: "yes" })}"
          ${isDangerous ? "" : "autofocus"}
        >
          ${confirm.confirm.text}
        </button>
      </footer>
    </div>
  </div>`;
}

function controlHtml(buttons: Button[], on: string): string {
  const [first] = buttons;
  if (!first) return "";
  const { control } = first;
  if (control.type === "button") {
    const url = href("click", { on, key: keyOf(first) });
    return html`<button type="button" class="${control.style}" hx-post="${url}">${first.label}</button>`;
  }
  const prompt = (control.type === "static_select" && control.placeholder?.text) || "More…";
  return html`<select name="key" aria-label="${prompt}" hx-post="${href("click", { on })}">
    <option selected disabled>${prompt}</option>
    !${buttons.map((button) => html`<option value="${keyOf(button)}">${button.label}</option>`)}
  </select>`;
}
