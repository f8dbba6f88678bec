import { entriesOf, labelled, stringsIn } from "./hcl.ts";

/** A string in the code that may name a file or folder. */
export interface Mention {
  attribute: string;
  text: string;
}

export const FILE_FUNCTION =
  /^(file(exists|md5|sha\d+|base64(sha\d+)?)?|templatefile|sops_decrypt_file|read_tfvars_file|mark_as_read)$/;
export const FOLDER_ATTRIBUTE = /^(source_dir|source_path|context|chart)$/;
export const PATH_HINT = /\.\/|\bpath\.(module|root|cwd)\b|\b(get_\w+_(dir|root)|find_in_parent_folders)\(/;
export const FILE_ATTRIBUTE = /^(source|source_file|filename|script|scripts|template|program|\w+_var_files)$/;
const READING_CALL = /\b(\w*file\w*|mark_(glob_)?as_read|read_terragrunt_config|templatestring)\s*\(/;
const PROGRAM_ATTRIBUTE = /^(command|execute|program|lifecycle_commands)$/;

/** Its text names what runs the program. Without a text, the command may as well be a container's. */
export const RUNS_PROGRAM = "(program)";

const PROGRAM_BLOCKS = new Map([
  ["provisioner", "a provisioner"],
  ["external", "an external data source"],
  ["shell_script", "a shell_script"],
  ["before_hook", "a hook"],
  ["after_hook", "a hook"],
  ["error_hook", "a hook"],
]);
const PROVISIONERS = /^(local-exec|remote-exec|file)$/;

/** The first block that runs a program. An ordinary attribute may have such a name, but not such contents. */
function programBlockIn(value: unknown): string | undefined {
  if (typeof value !== "object") return undefined;
  if (Array.isArray(value)) return value.map(programBlockIn).find(Boolean);
  for (const [key, inner] of entriesOf(value)) {
    const isProgram =
      PROGRAM_BLOCKS.has(key) &&
      entriesOf(inner).some(([label, block]) =>
        key === "provisioner"
          ? PROVISIONERS.test(label)
          : entriesOf(block).some(([name]) => PROGRAM_ATTRIBUTE.test(name)),
      );
    const found = isProgram ? PROGRAM_BLOCKS.get(key) : programBlockIn(inner);
    if (found) return found;
  }
  return undefined;
}

function callsReader({ text }: Mention): boolean {
  return READING_CALL.test(/[$%]\{.*/s.exec(text)?.[0] ?? "");
}

/** For blocks whose plain paths name no input. */
export function readsIn(value: unknown): Mention[] {
  return stringsIn(value).filter(callsReader);
}

/** Names such as `source` mean many things. In these types they are a file that is read. */
const PATH_OF_TYPE: [RegExp, string][] = [
  [/^(data\.local(_sensitive)?_file|aws_lambda_(function|layer_version))$/, "filename"],
  [/^(local(_sensitive)?_file|\w+_(s3|bucket)_object|azurerm_storage_blob)$/, "source"],
];

/** `blocks` are resources, or with the prefix "data." data sources. */
export function pathsOfTypes(blocks: unknown, prefix = ""): Mention[] {
  return entriesOf(blocks).flatMap(([type, named]) => {
    const [, key] = PATH_OF_TYPE.find(([types]) => types.test(prefix + type)) ?? [];
    return key ? labelled(named).flatMap(([, body]) => stringsIn(body[key], "source_file")) : [];
  });
}

export function mentionsIn(value: unknown): Mention[] {
  const strings = stringsIn(value).filter((one) => one.attribute !== "description" || callsReader(one));
  const runner = strings.some(({ text }) => text.includes("run_cmd") && /\$\{[^]*\brun_cmd\s*\(/.test(text))
    ? "run_cmd"
    : programBlockIn(value);
  const mayRun = runner !== undefined || strings.some(({ attribute }) => PROGRAM_ATTRIBUTE.test(attribute));
  const paths = strings.filter(
    ({ attribute, text }) =>
      PATH_HINT.test(text) ||
      (text.includes("(") && READING_CALL.test(text)) ||
      FOLDER_ATTRIBUTE.test(attribute) ||
      FILE_ATTRIBUTE.test(attribute),
  );
  return mayRun ? [...paths, { attribute: RUNS_PROGRAM, text: runner ?? "" }] : paths;
}
