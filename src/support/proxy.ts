import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";
import { Refusal } from "./errors.ts";

/** Node's fetch ignores HTTP_PROXY, HTTPS_PROXY and NO_PROXY unless it is given this agent. */
export function honourProxyVariables(): void {
  setGlobalDispatcher(new EnvHttpProxyAgent(proxySettings(process.env)));
}

export function proxySettings(env: NodeJS.ProcessEnv) {
  return {
    httpProxy: proxyIn(env, "HTTP_PROXY"),
    httpsProxy: proxyIn(env, "HTTPS_PROXY"),
    noProxy: env.no_proxy ?? env.NO_PROXY ?? "",
  };
}

/** Git and Terraform take a bare host:port for an HTTP proxy, so people write that. */
function proxyIn(env: NodeJS.ProcessEnv, variable: string): string {
  const value = (env[variable.toLowerCase()] || env[variable] || "").trim();
  if (!value) return "";
  const url = value.includes("://") ? value : `http://${value}`;
  // The value is not shown, since it may hold a password.
  if (!URL.canParse(url)) throw new Refusal(`${variable} must be a URL such as http://proxy:3128.`);
  return url;
}
