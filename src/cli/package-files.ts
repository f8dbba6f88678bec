import { fileURLToPath } from "node:url";

/** A path in the package's own folder, from src and from dist alike. */
export function packageFile(name: string): string {
  return fileURLToPath(new URL(`../../${name}`, import.meta.url));
}
