import { catalog, testTools } from '../../testkit/tools/catalog.js';
import { findTool } from '../../testkit/tools/find.js';

/** Installs missing tools once, outside any test's time limit. With all of them present it only checks a few paths. */
export async function setup(): Promise<void> {
  for (const name of testTools) {
    try {
      process.env[catalog[name].variable] = await findTool(name);
    } catch (error) {
      // Unit tests need no tool, and those that do will fail with this same message.
      console.warn((error as Error).message);
    }
  }
}
