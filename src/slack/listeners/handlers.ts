import type { ViewOutput } from "@slack/bolt";
import type { Handlers } from "../intake.ts";
import { sentence } from "../messages/blocks.ts";
import { runClick } from "./buttons.ts";
import { reply } from "./caller.ts";
import { runCommand } from "./commands.ts";
import { submitForm } from "./forms.ts";
import { submitPlanForm } from "./plan-form.ts";
import { tellInForm } from "./submission.ts";

/** These work from a request as it is stored, so any process can serve it. */
export const HANDLERS: Handlers = {
  perform(slack, caller, asked) {
    if (asked.kind === "command") return runCommand(slack, caller, asked.text);
    if (asked.kind === "click") return runClick(slack, caller, asked);
    const view = asked.view as ViewOutput;
    return (view.callback_id === "plan" ? submitPlanForm : submitForm)(slack, caller, view);
  },
  async tell(slack, caller, asked, result) {
    if (asked.kind === "form") return tellInForm(slack, caller, asked.view as ViewOutput, result);
    const message = result.refused ? sentence(result.refused) : result.answer;
    if (message) await reply(slack, caller, message);
  },
};
