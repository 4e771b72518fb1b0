// Stands in for the controller in the harness's own tests: prints how it was called and, as `run`, serves /readyz.
import { createServer } from 'node:http';
import process from 'node:process';

const args = process.argv.slice(2);
process.stdout.write(`${JSON.stringify({ args, env: process.env })}\n`);

if (args[0] === 'run') {
  const [host, port] = process.env.HCLOUD_METRICS_ADDRESS.split(':');
  createServer((_, response) => response.end('ok')).listen(Number(port), host);
  process.on('SIGTERM', () => process.exit(0));
} else {
  process.exitCode = 2;
}
