import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";
import { Refusal } from "../support/errors.ts";

/** Node's fetch ignores HTTP_PROXY, HTTPS_PROXY and NO_PROXY unless it is given this agent. */
export function honourProxyVariables(): void {
  setGlobalDispatcher(
    new EnvHttpProxyAgent({ httpProxy: proxyIn("HTTP_PROXY"), httpsProxy: proxyIn("HTTPS_PROXY") }),
  );
}

/** Git and Terraform take a bare host:port for an HTTP proxy, so people write that. */
function proxyIn(variable: string): string {
  const value = (process.env[variable.toLowerCase()] || process.env[variable] || "").trim();
  if (!value) return "";
  const url = value.includes("://") ? value : `http://${value}`;
  // The value is not shown, since it may hold a password.
  if (!URL.canParse(url)) throw new Refusal(`${variable} must be a URL such as http://proxy:3128.`);
  return url;
}
