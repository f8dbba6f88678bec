// A schema is recorded without the root's variables, but a provider may build its schema from them:
// restapi's API_DATA_IS_SENSITIVE decides what is sensitive.
import { isCommon } from "../sandbox/environment.ts";

/** They choose another program, or are named as HashiCorp names its switches. */
const SWITCH = /^(TF_REATTACH_PROVIDERS$|TF_DATA_DIR$|TF_X_|(?!TF_VAR_).*(BETA|EXPERIMENT))/;
const FOR_TOOLS = /^(GIT_|TF_(CLI_ARGS|WORKSPACE$|PLUGIN_CACHE_DIR$|ENCRYPTION$))/;
/** The large providers, for which a record saves seconds. Their switches are all named as above. */
const KNOWN = /^registry\.(terraform\.io|opentofu\.org)\/hashicorp\/(aws|azurerm|google|google-beta)$/;

/** Whether the provider might have another schema with these variables than without. */
export function maySwitchSchema(address: string, variables: string[]): boolean {
  return variables.some(
    (name) => SWITCH.test(name) || !(KNOWN.test(address) || isCommon(name) || FOR_TOOLS.test(name)),
  );
}
