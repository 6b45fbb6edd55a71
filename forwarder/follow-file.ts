import { type FileHandle, open, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 200;
/** A longer line is passed over. */
export const MAX_LINE_BYTES = 1024 * 1024;
/** How much is read of what was written before the start. */
const TAIL_BYTES = 4 * 1024 * 1024;
/** The end of what was read is read again each time. If it differs, the file was emptied and has grown since. */
const OVERLAP_BYTES = 512;

interface Follower {
  onOpen(): void;
  /** Whole lines, in a buffer that is used again. */
  onLines(lines: Buffer): void;
  /** Called once for each line that is passed over. */
  onLongLine(): void;
  onError(error: NodeJS.ErrnoException): void;
}

/** Reads the whole lines that a file has gained since the last call. */
function readerOf(file: FileHandle, from: number, { onLines, onLongLine }: Follower): () => Promise<void> {
  const buffer = Buffer.allocUnsafe(OVERLAP_BYTES + MAX_LINE_BYTES);
  let [position, overlap, isMidLine] = [from, Buffer.alloc(0), from > 0];
  return async () => {
    for (;;) {
      const { bytesRead } = await file.read(buffer, 0, overlap.length + MAX_LINE_BYTES, position - overlap.length);
      if (bytesRead < overlap.length || !overlap.equals(buffer.subarray(0, overlap.length))) {
        [position, overlap, isMidLine] = [0, Buffer.alloc(0), false];
        continue;
      }
      const fresh = buffer.subarray(overlap.length, bytesRead);
      const end = fresh.lastIndexOf('\n') + 1;
      const taken = end || (fresh.length === MAX_LINE_BYTES ? fresh.length : 0);
      if (taken === 0) return;
      const start = isMidLine ? fresh.indexOf('\n') + 1 : 0;
      if (end > start) onLines(fresh.subarray(start, end));
      if (end === 0 && !isMidLine) onLongLine();
      [position, isMidLine] = [position + taken, end === 0];
      overlap = Buffer.from(fresh.subarray(Math.max(0, taken - OVERLAP_BYTES), taken));
    }
  };
}

/** Follows a log by its name, as `tail -F` does, whether it is rotated by renaming or by copying and emptying. */
export async function followFile(path: string, signal: AbortSignal, follower: Follower): Promise<void> {
  const pause = (): Promise<void> => sleep(POLL_MS, undefined, { signal }).catch(() => {});
  for (let isFirst = true; !signal.aborted; ) {
    let file: FileHandle | undefined;
    try {
      file = await open(path);
      const { ino, size } = await file.stat();
      const readOn = readerOf(file, isFirst ? Math.max(0, size - TAIL_BYTES) : 0, follower);
      await file.read(Buffer.alloc(1), 0, 1, 0);
      isFirst = false;
      follower.onOpen();
      // While the name is absent, the writer may still be writing to the renamed file.
      while (!signal.aborted && (await stat(path).catch(() => ({ ino }))).ino === ino) {
        await readOn();
        await pause();
      }
      await readOn();
    } catch (error) {
      follower.onError(error as NodeJS.ErrnoException);
      await pause();
    } finally {
      await file?.close();
    }
  }
}
