import { stringsIn } from "./hcl.ts";

/** A string in the code that may name a file or folder. */
export interface Mention {
  attribute: string;
  text: string;
}

export const FILE_FUNCTION =
  /^(file(exists|md5|sha\d+|base64(sha\d+)?)?|templatefile|sops_decrypt_file|read_tfvars_file|mark_as_read)$/;
export const FOLDER_ATTRIBUTE = /^(source_dir|source_path|context|chart)$/;
export const PATH_HINT = /\.\/|\bpath\.(module|root|cwd)\b|\b(get_\w+_(dir|root)|find_in_parent_folders)\(/;
const FILE_ATTRIBUTE = /^(source|source_file|filename|script|scripts|template|program|\w+_var_files)$/;
const READING_CALL = /\b(\w*file\w*|mark_as_read|read_terragrunt_config)\s*\(/;

export function mentionsIn(value: unknown): Mention[] {
  return stringsIn(value).filter(
    ({ attribute, text }) =>
      attribute !== "description" &&
      (PATH_HINT.test(text) ||
        READING_CALL.test(text) ||
        FOLDER_ATTRIBUTE.test(attribute) ||
        FILE_ATTRIBUTE.test(attribute)),
  );
}
