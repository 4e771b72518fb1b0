import { afterAll, beforeAll, beforeEach } from 'vitest';
import { startStack, type Stack, type StackOptions } from '../../scripts/stack/index.js';

const logLines = 60;

/** One stack for the enclosing file or `describe`. Use what it returns only inside tests and later hooks. */
export function useStack(options?: StackOptions): Stack {
  let stack: Stack | undefined;

  beforeAll(async () => {
    stack = await startStack(options);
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
