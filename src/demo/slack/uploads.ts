import { z } from "zod";
import { checked, nested, newId, optionalText, requiredText, SlackError, type Args } from "./validation.ts";
import { BOT, type Workspace } from "./workspace.ts";

const SNIPPET_BYTES = 1_000_000;
const filesSchema = z.array(z.object({ id: z.string(), title: z.string().optional() })).min(1);

/** Slack's three-step upload: ask for an address, send the bytes, share the file. */
export class Uploads {
  readonly #workspace: Workspace;
  readonly #origin: string;
  readonly #pending = new Map<string, { name: string; snippetType: string | undefined; content?: string }>();

  constructor(workspace: Workspace, origin: string) {
    this.#workspace = workspace;
    this.#origin = origin;
  }

  begin(args: Args) {
    const length = checked(z.coerce.number().min(1), args.length, "invalid_arguments");
    const snippetType = optionalText(args, "snippet_type");
    if (snippetType && length > SNIPPET_BYTES) throw new SlackError("snippet_too_large");
    const id = newId("F");
    this.#pending.set(id, { name: requiredText(args, "filename"), snippetType });
    return { file_id: id, upload_url: `${this.#origin}/upload/${id}` };
  }

  receive(id: string, content: string): void {
    const upload = this.#pending.get(id);
    if (!upload) throw new SlackError("file_not_found");
    upload.content = content;
  }

  complete(args: Args) {
    const channel = requiredText(args, "channel_id");
    this.#workspace.requireWritable(channel);
    const files = checked(filesSchema, nested(args.files), "invalid_arguments").map(({ id, title }) => {
      const upload = this.#pending.get(id);
      if (upload?.content === undefined) throw new SlackError("file_not_found");
      this.#pending.delete(id);
      const file = { ...upload, content: upload.content, id, title: title ?? upload.name };
      const text = optionalText(args, "initial_comment") ?? "";
      const threadTs = optionalText(args, "thread_ts");
      this.#workspace.post({ channel, threadTs, user: BOT.userId, text, blocks: [], file });
      return { id, title: file.title, permalink: `${this.#origin}/files/${id}` };
    });
    return { files };
  }
}
