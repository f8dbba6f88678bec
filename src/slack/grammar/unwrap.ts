const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };
const INVISIBLE = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]/g;
/** Joiners spell emoji and some scripts, but mean nothing beside ASCII. */
const STRAY_JOINERS = /(?<=^|\p{ASCII})[\u200c\u200d]+|[\u200c\u200d]+(?=$|\p{ASCII})/gu;
const NO_BREAK_SPACES = /[\u00a0\u2007\u202f]/g;
const LINK = /<((?:(?:mailto|tel|arn):|[a-z][a-z\d+.-]*:\/\/)[^\s<>|]*)(?:\|([^<>]*))?>/g;
const MENTION = /<([@#])([A-Z0-9]+)(?:\|([^<>]*))?>/g;
const GROUP_MENTION = /<!subteam\^([A-Z0-9]+)(?:\|([^<>]*))?>/g;
const LEADING_MENTION = /^\s*<@[^<>]+>[:,]?/;
const CODE = /^(?:```(?:(?:sh|bash|shell|console|text)\r?\n)?(.*)```|`([^`]*)`)$/s;

/** The text as its author saw it, without what Slack and the clipboard put around and inside it. */
export function unwrap(message: string): string {
  const text = message
    .replaceAll(INVISIBLE, "")
    .replaceAll(NO_BREAK_SPACES, " ")
    .replaceAll(STRAY_JOINERS, "")
    .replace(LEADING_MENTION, "")
    .replaceAll(LINK, (_link, url: string, label?: string) => linkText(url, label))
    .replaceAll(MENTION, (_mention, sign: string, id: string, label?: string) => sign + (label || id))
    .replaceAll(GROUP_MENTION, (_mention, id: string, label?: string) => label || `@${id}`)
    .replaceAll(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity)
    .replaceAll(/\s\\\r?\n/g, " ")
    .trim();
  const code = CODE.exec(text);
  return code?.[1] ?? code?.[2] ?? text;
}

/** Slack links whatever looks like a host or an address; a pasted pull request may be labelled with its title. */
function linkText(url: string, label: string | undefined): string {
  if (/\/pull\/\d/.test(url)) return url;
  return label || url.replace(/^(?:mailto|tel):/, "");
}
