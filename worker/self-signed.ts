// A file of its own, so that the library is loaded only by a process that needs a certificate.
import { generate } from 'selfsigned';

export async function selfSigned(): Promise<{ cert: string; key: string }> {
  const made = await generate([{ name: 'commonName', value: 'localhost' }], { keyType: 'ec', algorithm: 'sha256' });
  return { cert: made.cert, key: made.private };
}
