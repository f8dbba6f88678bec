const SLICE = 256 * 1024;

/**
 * A text in short parts, none of which ends within a character. To hash or compress a huge text at once takes a
 * buffer of its size, which the system's allocator then keeps.
 */
export function* slicesOf(text: string): Iterable<string> {
  for (let start = 0; start < text.length;) {
    const isPair = (text.codePointAt(start + SLICE - 1) ?? 0) > 0xffff;
    const end = start + SLICE + Number(isPair);
    yield text.slice(start, end);
    start = end;
  }
}
