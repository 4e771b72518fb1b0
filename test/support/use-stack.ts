import { afterAll, beforeAll, beforeEach } from 'vitest';
import type { Launch } from '../../testkit/stack/child.js';
import { startStack, type Stack, type StackOptions } from '../../testkit/stack/index.js';

const logLines = 60;

/** A test's Lotse lives for seconds: too short to repay optimised code, or the care for a small heap. */
const shortLived = ['--no-opt', '--single-threaded-gc', '--min-semi-space-size=32', '--max-semi-space-size=32'];
const adapt = (launch: Launch) => ({ ...launch, args: [...shortLived, ...launch.args] });

/** One stack for the enclosing file or `describe`. Use what it returns only inside tests and later hooks. */
export function useStack(options?: StackOptions): Stack {
  let stack: Stack | undefined;

  beforeAll(async () => {
    stack = await startStack({ ...options, lotse: { adapt, ...options?.lotse } });
  });
  afterAll(() => stack?.stop());
  beforeEach(({ onTestFailed }) => {
    onTestFailed(() => {
      if (stack?.lotse.output) console.error(`The end of Lotse's log:\n${stack.lotse.tail(logLines)}`);
    });
  });

  return new Proxy({} as Stack, {
    get(_, property) {
      if (!stack) throw new Error(`stack.${String(property)} was read before the stack had started`);
      return Reflect.get(stack, property);
    },
  });
}
