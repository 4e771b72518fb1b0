import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ACCEPTED } from '../api.js';
import type { Guess } from '../guess.js';
import type { Lab, Subject } from '../lab.js';
import { listener } from './bodies.js';
import { addListener } from './listeners.js';

/** A new one each time, for whether the same may be uploaded twice is a guess. */
async function selfSigned(): Promise<object> {
  const domain = 'contract.example.com';
  const key = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -';
  const command = `req -x509 ${key} -days 2 -subj /CN=${domain} -addext subjectAltName=DNS:${domain}`;
  const { stdout } = await promisify(execFile)('openssl', command.split(' '));
  const start = stdout.indexOf('-----BEGIN CERTIFICATE');
  return { private_key: stdout.slice(0, start), certificate: stdout.slice(start) };
}

async function serveHttps(lab: Lab): Promise<{ balancer: Subject; certificate: Subject }> {
  const balancer = await lab.loadBalancer();
  const certificate = await lab.create('certificates', await selfSigned());
  const http = { certificates: [certificate.id], redirect_http: true };
  await lab.api.change(...balancer.action('add_service', listener(443, { protocol: 'https', http })));
  return { balancer, certificate };
}

export const certificateGuesses: Guess[] = [
  {
    id: 'https-needs-certificate',
    claim: 'An HTTPS listener without a certificate is invalid input.',
    expected: 'invalid_input',
    observe: (lab) => addListener(lab, { protocol: 'https', http: { certificates: [] } }),
  },
  {
    id: 'redirect-port',
    claim: 'A redirect to HTTPS occupies port 80.',
    expected: 'source_port_already_used',
    observe: async (lab) => lab.api.outcome(...(await serveHttps(lab)).balancer.action('add_service', listener(80))),
  },
  {
    id: 'certificate-in-use',
    claim: 'Deleting a certificate that is in use is a service error.',
    expected: 'service_error',
    observe: async (lab) => lab.api.outcome(`DELETE ${(await serveHttps(lab)).certificate.path}`),
  },
  {
    id: 'certificate-twice',
    claim: 'The same certificate can be uploaded under two names.',
    expected: ACCEPTED,
    async observe(lab) {
      const upload = await selfSigned();
      await lab.create('certificates', upload);
      return lab.api.outcome(...lab.creation('certificates', upload));
    },
  },
];
