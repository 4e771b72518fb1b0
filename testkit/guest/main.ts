import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { TEMPORAL_REPOSITORY } from '../../scripts/image/bases.js';
import { buildImage, defaultArchive, defaultName } from '../../scripts/image/build.js';
import { cacheDir, reportFailure, requirePrograms } from '../../scripts/image/host.js';
import { findTool } from '../tools/find.js';
import type { Plan } from './run.js';
import { prepareSystem } from './system.js';

async function main(options: { image?: string; temporalSource: string; minutes: string; cpus: string }): Promise<void> {
  const minutes = Number(options.minutes);
  if (!(minutes > 0 && minutes <= 600)) throw new Error(`--minutes is "${options.minutes}": give a number up to 600`);
  if (options.image !== undefined && !existsSync(options.image))
    throw new Error(`--image is "${options.image}", which does not exist: leave it out to build one`);
  if (process.platform !== 'linux' || process.arch !== 'x64' || process.getuid?.() !== 0)
    throw new Error('this needs root on Linux on amd64, to make disks and namespaces');
  requirePrograms({
    'qemu-system-x86_64': "Debian's qemu-system-x86",
    buildah: 'Debian',
    mmdebstrap: 'Debian',
    socat: 'Debian',
    mke2fs: "Debian's e2fsprogs",
    ip: "Debian's iproute2",
    micromamba: 'conda-forge',
  });

  // All that needs a network happens here.
  for (const tool of ['etcd', 'helm'] as const) await findTool(tool);
  const system = prepareSystem();
  if (options.image === undefined) console.log(buildImage(defaultArchive, defaultName, options));

  const logs = join(cacheDir, 'guest-logs');
  rmSync(logs, { recursive: true, force: true });
  mkdirSync(logs);
  console.log(`The logs are in ${logs}`);
  const plan: Plan = { system, cpus: options.cpus, image: resolve(options.image ?? defaultArchive), logs, minutes };
  const script = fileURLToPath(new URL('run.ts', import.meta.url));
  const args = ['--net', process.execPath, ...process.execArgv, script, JSON.stringify(plan)];
  process.exitCode = spawnSync('unshare', args, { stdio: 'inherit' }).status ?? 1;
}

await new Command('tsx testkit/guest/main.ts')
  .description(
    "Builds the image, and installs the chart on a real kubelet in a QEMU guest, beside Hetzner's simulator.",
  )
  .option('--image <file>', `an OCI archive that holds ${defaultName}, in place of a build`)
  .option('--temporal-source <repository>', "the git repository to build Temporal's CLI from", TEMPORAL_REPOSITORY)
  .option('--minutes <number>', 'the limit for all that follows the build', '30')
  // With two, the kernel can panic under QEMU 7.2 when it patches code that the other CPU is running.
  .addOption(new Option('--cpus <number>', "the guest's; one is slower").choices(['1', '2']).default('2'))
  .action((options: Parameters<typeof main>[0]) => reportFailure(() => main(options)))
  .parseAsync();
