import { Argument, Command } from 'commander';
import { catalog, stackTools, type ToolName } from './catalog.js';
import { findTool } from './find.js';

const variables = `
Variables:
  LOTSE_<TOOL>_BIN            a program to use, such as LOTSE_KUBE_APISERVER_BIN
  LOTSE_TOOLS_DIR             where installs go (default: ~/.cache/lotse/tools)
  LOTSE_TOOLS_DOWNLOAD=false  never use the makers' release downloads`;

await new Command('tsx testkit/tools/main.ts')
  .description('Finds or installs the programs that the tests and the demo need, and prints VARIABLE=path for each.')
  .addArgument(new Argument('[tools...]').choices(Object.keys(catalog)).default(stackTools))
  .addHelpText('after', variables)
  .action(async (names: ToolName[]) => {
    for (const name of names) {
      try {
        console.log(`${catalog[name].variable}=${await findTool(name)}`);
      } catch (error) {
        console.error((error as Error).message);
        process.exitCode = 1;
      }
    }
  })
  .parseAsync();
