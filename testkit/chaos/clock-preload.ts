// Loaded into a Lotse process before its own code. It shifts `Date` by the milliseconds in a file, and follows that file.
// Timers and `performance.now()` go on undisturbed, as they do when a machine's clock is set.
import { readFileSync, watch } from 'node:fs';

declare const OFFSET_FILE: string;

let offset = 0;
function readOffset(): void {
  const text = readFileSync(OFFSET_FILE, 'utf8');
  // The file is empty for a moment while it is written.
  if (text !== '') offset = Number(text);
}
watch(OFFSET_FILE, { persistent: false }, readOffset);
readOffset();

const TrueDate = Date;
const now = (): number => TrueDate.now() + offset;
globalThis.Date = new Proxy(TrueDate, {
  construct: (target, args, newTarget) =>
    Reflect.construct(target, args.length > 0 ? args : [now()], newTarget) as object,
  get: (target, key): unknown => (key === 'now' ? now : Reflect.get(target, key)),
});
Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + offset });
