// Declares every command. `--help` and docs/commands.md are made from this.
// A command's code is loaded only when it runs: most need neither Temporal's worker nor the Kubernetes client.
import { Command } from 'commander';
import { limitHeapGrowth } from '../worker/heap.js';
import type { AddressAgentOptions } from './address-agent.js';
import type { AutoscalerConfigOptions } from './autoscaler-config.js';
import type { AutoscalerImportOptions } from './autoscaler-import.js';
import type { CleanupOptions } from './cleanup.js';
import type { ClusterOptions } from './cluster.js';
import { settingsHelp } from './help.js';
import type { HistoryOptions } from './history.js';
import { forTerminal } from './output.js';
import type { PauseOptions } from './pause.js';
import type { PlanOptions } from './plan.js';
import type { ResourcesOptions } from './resources.js';
import type { ResyncOptions } from './resync.js';
import type { StatusOptions } from './status.js';

export interface Invocation {
  version: string;
  /** It was started as `kubectl lotse`, and so takes its settings from the cluster. */
  isKubectlPlugin?: boolean;
  /** Without a command, run the controller. */
  runsByDefault?: boolean;
}

const JSON_OPTION = ['--json', 'Print JSON.'] as const;
const OBJECT = 'node/<name>, service/<namespace>/<name>, pool/<name>, robot, sweep or autoscaler.';

export function createProgram(invocation: Invocation): Command {
  const program = new Command(invocation.isKubectlPlugin ? 'kubectl lotse' : 'lotse')
    .description('A Kubernetes cloud controller for Hetzner Cloud and Robot servers, built on Temporal.')
    .version(invocation.version, '--version', 'Print the version.')
    .enablePositionalOptions()
    .configureOutput({ writeErr: (text) => process.stderr.write(forTerminal(text)) })
    .showSuggestionAfterError();
  addRun(program, invocation);
  addInspections(program, invocation);
  addOperations(program);
  addAutoscalerConfig(program);
  addAddressAgent(program);
  program
    .command('version')
    .description('Print the version.')
    .action(() => void process.stdout.write(`${invocation.version}\n`));
  return program;
}

function addRun(program: Command, { version, runsByDefault }: Invocation): void {
  withSettings(program.command('run', { isDefault: runsByDefault }), version)
    .summary('Run the controller.')
    .description('Run the controller. Flags without a command mean this too.')
    .action(async (flags: string[]) => {
      limitHeapGrowth();
      process.exitCode = await (await import('../worker/run.js')).run(flags);
    });
}

/** The commands that read Kubernetes and Hetzner themselves, and so need no running Lotse. */
function addInspections(program: Command, { version, isKubectlPlugin }: Invocation): void {
  const inspection = (name: string): Command =>
    withSettings(program.command(name), version)
      .option(
        '--from-cluster [[namespace/]name]',
        "Take the token and the other settings from the cluster's Lotse or HCCM.",
        isKubectlPlugin || undefined,
      )
      .option(...JSON_OPTION);
  const clusterId = [
    '--cluster-id <id>',
    'Look at a cluster that is gone, by the value of its label lotse/cluster. This needs only HCLOUD_TOKEN.',
  ] as const;

  inspection('plan')
    .summary('Show what Lotse would change.')
    .description(
      'Show what Lotse would change, without changing it. Exits 0 if there is nothing to change, 2 if there are changes, and 1 on an error or if something in the given files would be blocked.',
    )
    .option(
      '-f, --filename <path>',
      'Plan as if these Services or this groups file were applied. Give a file, a folder or - for standard input. Can be repeated.',
      (path: string, earlier?: string[]) => [...(earlier ?? []), path],
    )
    .option('-n, --namespace <name>', "The namespace of Services that name none. By default, the context's.")
    .action(async (flags: string[], options: PlanOptions) => {
      process.exitCode = await (await import('./plan.js')).plan(flags, options);
    });

  inspection('doctor')
    .summary('Check the set-up.')
    .description('Check the set-up, without changing it. Exits 0 if no check fails, 2 if one does, and 1 on an error.')
    .action(async (flags: string[], options: ClusterOptions) => {
      process.exitCode = await (await import('./doctor.js')).doctor(flags, options);
    });

  inspection('resources')
    .summary('List what the cluster has at Hetzner, and what it costs.')
    .description(
      "List the cluster's servers, load balancers, Floating IPs and certificates, each with its owner, its use and its monthly price.",
    )
    .option(...clusterId)
    .action(async (flags: string[], options: ResourcesOptions) => {
      process.exitCode = await (await import('./resources.js')).resources(flags, options);
    });

  inspection('cleanup')
    .summary('Delete what Lotse bought and nothing uses.')
    .description(
      'Delete what Lotse bought and nothing uses any more. Without --yes it only lists. Exits 0 if nothing is left to delete, 2 if it has only listed, and 1 on an error or a refusal.',
    )
    .option(...clusterId)
    .option('--yes', 'Delete what is listed.')
    .option('--force', 'With --yes, delete it even if it may still serve traffic.')
    .option('--include-kept', 'Also delete what was kept on purpose, as by lotse/retain.')
    .action(async (flags: string[], options: CleanupOptions) => {
      process.exitCode = await (await import('./cleanup.js')).cleanup(flags, options);
    });
}

/** The commands for a Lotse that is running. */
function addOperations(program: Command): void {
  const operation = (name: string): Command =>
    withKubeconfig(program.command(name))
      .option('-n, --namespace <name>', "The namespace of Lotse's pods. By default, kube-system.")
      .option(...JSON_OPTION);

  operation('status')
    .summary('Show the state and health of each object.')
    .description(
      'Show the state and health of each object, with what is wrong first. Exits 0 if every object is ready or working and none is unhealthy, 2 if not, and 1 on an error.',
    )
    .argument('[object]', `Show one object in detail: ${OBJECT}`)
    .action(async (object: string | undefined, options: StatusOptions) => {
      process.exitCode = await (await import('./status.js')).status(object, options);
    });

  operation('history')
    .summary('List what Lotse has written, and why.')
    .description('List every write, oldest first, with its cause and its result.')
    .argument('[object]', `List only the writes for one object, which may be gone: ${OBJECT}`)
    .option('--since <duration>', 'List only the writes of that last while, such as 30m, 2h or 3d.')
    .action(async (object: string | undefined, options: HistoryOptions) => {
      process.exitCode = await (await import('./history.js')).history(object, options);
    });

  operation('resync')
    .summary('Make Lotse look at an object again now.')
    .description('Make Lotse look at an object again now, bypassing its caches. With --wait, it exits as status does.')
    .argument('[object]', OBJECT)
    .option('--all', 'Resync the whole cluster.')
    .option('--replace', "First end the object's workflow and start a new one. Use this if it has stalled.")
    .option('--wait', 'Wait until Lotse has looked, and show the result.')
    .option('--timeout <duration>', 'How long --wait waits.', '5m')
    .action(async (object: string | undefined, options: ResyncOptions) => {
      process.exitCode = await (await import('./resync.js')).resync(object, options);
    });

  for (const [name, summary, more] of [
    [
      'pause',
      'Hold back writes.',
      'With an object, Lotse writes nothing for it. Without one, it writes nothing to Hetzner, and the command exits 2 unless a running Lotse confirms that.',
    ],
    ['resume', 'End a pause.', "Without an object, this ends the cluster's pause, but not those of single objects."],
  ] as const)
    operation(name)
      .summary(summary)
      .description(`${summary} ${more}`)
      .argument('[object]', 'node/<name>, service/<namespace>/<name> or pool/<name>.')
      .action(async (object: string | undefined, options: PauseOptions) => {
        process.exitCode = await (await import('./pause.js')).setPaused(object, name === 'pause', options);
      });
}

function addAutoscalerConfig(program: Command): void {
  const config = program
    .command('autoscaler-config')
    .summary("Print the cluster-autoscaler's configuration.")
    .description(
      "Print the cluster-autoscaler's configuration for a groups file. If HCLOUD_TOKEN is set, the pools are checked with Hetzner. Otherwise nothing is contacted.",
    )
    .option('--file <groups...>', 'The groups file, or kops InstanceGroups. Give - for standard input.')
    .option('--cloud-init <pool=file...>', "A pool's boot script.")
    .option('--output <form>', 'What to print: json, base64, args, secret or priorities.', 'json')
    .option('--namespace <name>', 'The namespace of the object that is printed.', 'kube-system')
    .option('--autoscaler-version <version>', 'Warn about fields that this version of the autoscaler ignores.')
    .action(async (options: AutoscalerConfigOptions) => {
      process.exitCode = await (await import('./autoscaler-config.js')).autoscalerConfig(options);
    });

  withKubeconfig(config.command('import'))
    .description("Print the groups file that says the same as an autoscaler's present configuration.")
    .option(
      '--from-cluster [[namespace/]name]',
      "Read the configuration from the autoscaler's Deployment, and put its boot scripts into a Secret beside it.",
    )
    .option('--secret <name>', 'With --from-cluster, the Secret for the boot scripts.', 'lotse-boot-scripts')
    .option('--file <config>', 'Its JSON or base64. Give - for standard input. By default, HCLOUD_CLUSTER_CONFIG.')
    .option('--nodes <min:max:type:location:name...>', 'Its --nodes flags. Required without --from-cluster.')
    .action(async (options: AutoscalerImportOptions) => {
      process.exitCode = await (await import('./autoscaler-import.js')).autoscalerImport(options);
    });
}

function addAddressAgent(program: Command): void {
  withKubeconfig(program.command('address-agent'))
    .summary('Make this host answer for Floating and failover IPs.')
    .description(
      "Keep the Floating and failover IPs that a Node may get on this host's interface. The chart runs this.",
    )
    .requiredOption('--node <name>', "This host's Node.")
    .option('--interface <name>', 'By default, the interface of the default route.')
    .action(async (options: AddressAgentOptions) => {
      limitHeapGrowth();
      await (await import('./address-agent.js')).addressAgent(options);
    });
}

/** For a command that takes HCCM's flags. They follow Go's rules, so commander only hands them on. */
function withSettings(command: Command, version: string): Command {
  return command
    .argument('[flags...]', "The controller's flags, which are HCCM's, and --kubeconfig and --context.")
    .version(version, '--version', 'Print the version.')
    .allowUnknownOption()
    .addHelpText('after', settingsHelp);
}

function withKubeconfig(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'By default, what kubectl would use.')
    .option('--context <name>', "By default, the kubeconfig's current context.");
}
