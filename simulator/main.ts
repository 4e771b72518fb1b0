import { z } from 'zod';
import { startSimulator } from './index.js';

const port = z.coerce.number().int().min(0).max(65535);
const variables = z
  .object({
    SIMULATOR_HOST: z.string().min(1).default('127.0.0.1'),
    SIMULATOR_CLOUD_PORT: port.default(4000),
    SIMULATOR_ROBOT_PORT: port.default(4001),
    SIMULATOR_TOKEN: z.string().min(1).default('0'.repeat(64)),
  })
  .safeParse(process.env);
if (!variables.success) {
  console.error(z.prettifyError(variables.error));
  process.exit(1);
}

const sim = await startSimulator({
  host: variables.data.SIMULATOR_HOST,
  cloudPort: variables.data.SIMULATOR_CLOUD_PORT,
  robotPort: variables.data.SIMULATOR_ROBOT_PORT,
  token: variables.data.SIMULATOR_TOKEN,
});
const network = sim.networks.add({ name: 'lotse-demo', ip_range: '10.0.0.0/16' });
for (const name of ['node-1', 'node-2', 'node-3']) sim.servers.add({ name, networks: [network.id] });

// As a container's first process, Node has no default handlers for these.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void sim.close());
console.log(`Cloud API at ${sim.cloudUrl}, Robot at ${sim.robotUrl}`);
