import { Refusal } from "../../support/errors.ts";
import { echo, plainName } from "./typography.ts";
import { nameOf, textOf, type Word } from "./words.ts";

export type Target = { repo: string; branch?: string; pull?: number };

const PULL_URL = /^(?:https?:\/\/)?[^/@#]+\/([\w.-]+\/[\w.-]+)\/pull\/(\d+)(?:[/?#].*)?$/i;
const REPO_URL = /^https?:\/\/[^/@#]+\/([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/i;
const SIGN = /[@＠#＃]/;
/** What `git check-ref-format --branch` refuses. */
const BAD_BRANCH = /^[-/]|[ ~^:?*[\\]|\.\.|@\{|\/\/|(?:^|\/)\.|\.lock(?:\/|$)|[/.]$|^HEAD$/;

/** Takes REPO, REPO@BRANCH, REPO#PR or a URL off the front of the words, with or without spaces at the sign. */
export function takeTarget(words: Word[]): Target {
  const first = words.shift();
  if (!first) throw new Refusal("Name the repository.");
  const linked = fromUrl(nameOf(first));
  if (linked) return linked;

  const typed = textOf(first);
  const signAt = typed.search(SIGN);
  const repo = plainName(signAt === -1 ? typed : typed.slice(0, signAt));
  if (repo === "") throw new Refusal("Name the repository first, as in infra@my-branch or infra#123.");

  const signed = signAt === -1 ? takeIfSigned(words) : { ...first, text: typed.slice(signAt) };
  if (!signed) return { repo };
  const value = signed.text.length > 1 ? { ...signed, text: signed.text.slice(1) } : undefined;
  // After `infra@`, the next word may as well be a directory; after a sign on its own, it cannot.
  const ref = value ?? (signAt === -1 ? words.shift() : undefined);
  const name = ref ? nameOf(ref) : "";
  return /^[@＠]/.test(signed.text) ? { repo, branch: branchName(name) } : { repo, pull: pullNumber(name) };
}

function takeIfSigned(words: Word[]): Word | undefined {
  return words[0]?.text.search(SIGN) === 0 ? words.shift() : undefined;
}

function fromUrl(typed: string): Target | undefined {
  const [, pullRepo, number] = PULL_URL.exec(typed) ?? [];
  if (pullRepo && number) return { repo: pullRepo, pull: pullNumber(number) };
  const [, repo] = REPO_URL.exec(typed) ?? [];
  if (repo) return { repo };
  if (!/^https?:\/\//i.test(typed)) return undefined;
  throw new Refusal("That link is not to a pull request or a repository. For a branch, write REPO@BRANCH.");
}

function branchName(name: string): string {
  if (name === "") throw new Refusal("Write the branch right after the @, or leave the @ out.");
  if (BAD_BRANCH.test(name)) throw new Refusal(`${echo(name)} is not a name that git allows for a branch.`);
  return name;
}

function pullNumber(digits: string): number {
  if (/^[1-9]\d{0,8}$/.test(digits)) return Number(digits);
  throw new Refusal(`${echo(`#${digits}`)} is not a pull request's number. For a branch, write REPO@BRANCH.`);
}
