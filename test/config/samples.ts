import { parseConfig } from "../../src/config/load.ts";

/** Five lines, so that what is appended starts on line 6. */
export const MINIMAL = `repos:
  infra:
    url: /srv/infra
    channels: C1
    approvers: U1
`;

export const load = (text) => parseConfig(text, "tfchat.yml");

export const withKeys = (...lines) => MINIMAL + lines.map((line) => `    ${line}\n`).join("");

export const repoWith = (...lines) => load(withKeys(...lines)).repos.infra;
