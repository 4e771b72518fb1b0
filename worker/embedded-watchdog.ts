import type { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import type { Logger } from 'pino';
import { HOUR, MINUTE, pause, repeat, SECOND } from '../lib/time.js';
import type { EmbeddedTemporal, ServerRun } from './embedded-temporal.js';
import { succeeds } from './temporal-client.js';

/** The least that Temporal allows. */
const RETENTION = HOUR;
const HUNG_AFTER = 2 * MINUTE;

/** After each start, limits the retention, for which the server has no flag, and then ends a server that stops answering. */
export function watchEmbedded(server: EmbeddedTemporal, client: Client, stop: AbortSignal): Promise<void> {
  return repeat(SECOND / 4, stop, () => server.current && watchRun(server.current, client, server.log));
}

async function watchRun({ exited, end }: ServerRun, client: Client, log: Logger): Promise<void> {
  const { namespace } = client.options;
  const config = {
    workflowExecutionRetentionTtl: proto.google.protobuf.Duration.fromObject({ seconds: RETENTION / SECOND }),
  };
  const limitRetention = (): Promise<unknown> => client.workflowService.updateNamespace({ namespace, config });
  const describe = (): Promise<unknown> => client.workflowService.describeNamespace({ namespace });
  let isLimited = false;
  let answeredAt = performance.now();
  while (!exited.aborted) {
    const hasAnswered: boolean = await succeeds(client, isLimited ? describe : limitRetention);
    if (hasAnswered) {
      isLimited = true;
      answeredAt = performance.now();
    } else if (performance.now() - answeredAt > HUNG_AFTER) {
      log.warn('The embedded Temporal does not answer, and is ended');
      end();
    }
    await pause(hasAnswered ? 30 * SECOND : SECOND, exited);
  }
}
