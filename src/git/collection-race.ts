import pRetry from "p-retry";

const FOLDER_VANISHED = /unable to (create temporary file|write file).*No such file or directory/;

/** `git gc` removes empty object folders, even one that another git has just made to write into. */
export function despiteCollection<T>(command: () => Promise<T>): Promise<T> {
  return pRetry(command, {
    retries: 3,
    minTimeout: 50,
    shouldRetry: ({ message }) => FOLDER_VANISHED.test(message),
  });
}
