import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";

/** Node's fetch ignores HTTP_PROXY, HTTPS_PROXY and NO_PROXY unless it is given this agent. */
export function honourProxyVariables(): void {
  setGlobalDispatcher(new EnvHttpProxyAgent());
}
