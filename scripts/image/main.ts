import { Command } from 'commander';
import { TEMPORAL_REPOSITORY } from './bases.js';
import { buildImage, defaultArchive, defaultName, type Bases } from './build.js';
import { reportFailure } from './host.js';

await new Command('tsx scripts/image/main.ts')
  .description('Builds the Dockerfile into an OCI archive. A base that is not given is made here, without a registry.')
  .option('--output <file>', 'the archive', defaultArchive)
  .option('--name <name>', "the image's name in the archive", defaultName)
  .option('--base-image <image>', 'Debian, or a system like it')
  .option('--node-image <image>', 'one with node and npm under /usr/local')
  .option('--temporal-image <image>', 'one with /usr/local/bin/temporal')
  .option(
    '--temporal-source <repository>',
    "without that, the git repository to build Temporal's CLI from",
    TEMPORAL_REPOSITORY,
  )
  .action(({ output, name, ...bases }: Bases & { output: string; name: string }) =>
    reportFailure(() => console.log(buildImage(output, name, bases))),
  )
  .parseAsync();
