// Temporal's dev server speaks only plain gRPC and lets anybody in. This front gives it what a real one has.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { join } from 'node:path';
import { reservePort } from '../../testkit/stack/index.js';

const PERMISSION_DENIED = '7';
const UNAUTHENTICATED = '16';

export interface Certificates {
  ca: string;
  server: { cert: string; key: string };
  client: { cert: string; key: string };
}

type KeyPair = Certificates['server'];

function issue(dir: string, name: string, ...args: string[]): KeyPair {
  const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
  const common = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
  execFileSync('openssl', [...common, '-subj', `/CN=${name}`, '-out', cert, '-keyout', key, ...args], {
    stdio: 'pipe',
  });
  return { cert, key };
}

const signedBy = ({ cert, key }: KeyPair) => ['-CA', cert, '-CAkey', key];
const leafOf = (ca: KeyPair) => [...signedBy(ca), '-addext', 'basicConstraints=CA:FALSE'];

/** The paths of a new CA's certificate, and of two that it has signed. The server's name is `temporal.test`. */
export function issueCertificates(dir: string): Certificates {
  const ca = issue(dir, 'ca');
  return {
    ca: ca.cert,
    server: issue(dir, 'server', ...leafOf(ca), '-addext', 'subjectAltName=DNS:temporal.test'),
    client: issue(dir, 'client', ...leafOf(ca)),
  };
}

/** A root CA, an intermediate one that signs for 127.0.0.1 and two clients, and a CA that has signed none of them. */
export function issueChain(dir: string) {
  const root = issue(dir, 'root');
  const intermediate = issue(dir, 'intermediate', ...signedBy(root));
  return {
    root: root.cert,
    intermediate: intermediate.cert,
    stranger: issue(dir, 'stranger').cert,
    server: issue(dir, 'server', ...leafOf(intermediate), '-addext', 'subjectAltName=IP:127.0.0.1'),
    alice: issue(dir, 'alice', ...leafOf(intermediate)),
    bob: issue(dir, 'bob', ...leafOf(intermediate)),
  };
}

export interface FrontOptions {
  clientCertificate?: boolean;
  apiKey?: string;
  /** Refuse the operator service, as Temporal Cloud does. */
  lockedDown?: boolean;
}

export async function startTlsFront(upstream: string, { ca, server }: Certificates, options: FrontOptions) {
  const front = createSecureServer({
    ca: readFileSync(ca),
    cert: readFileSync(server.cert),
    key: readFileSync(server.key),
    requestCert: options.clientCertificate,
    rejectUnauthorized: options.clientCertificate,
  });
  const temporal = connect(`http://${upstream}`).on('error', () => undefined);
  front.on('stream', (stream: ServerHttp2Stream, headers) => {
    stream.on('error', () => undefined);
    const grpcStatus = refusal(headers, options);
    if (grpcStatus) {
      stream.respond({ 'content-type': 'application/grpc', 'grpc-status': grpcStatus }, { endStream: true });
      return;
    }
    const call = temporal.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers: IncomingHttpHeaders = {};
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (response) => {
      if (stream.closed) return;
      const isWhole = 'grpc-status' in response;
      stream.respond(response, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) call.pipe(stream);
    });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    stream.on('close', () => call.destroy());
    stream.pipe(call);
  });
  const port = await reservePort();
  await once(front.listen(port, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${port}`,
    close() {
      front.close();
      temporal.destroy();
    },
  };
}

function refusal(headers: IncomingHttpHeaders, { apiKey, lockedDown }: FrontOptions): string | undefined {
  if (apiKey && headers.authorization !== `Bearer ${apiKey}`) return UNAUTHENTICATED;
  return lockedDown && headers[':path']?.includes('OperatorService') ? PERMISSION_DENIED : undefined;
}
