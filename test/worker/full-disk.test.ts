import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { reservePort } from '../../testkit/stack/ports.js';
import { EmbeddedTemporal } from '../../worker/embedded-temporal.js';
import { readTemporalSettings } from '../../worker/settings/temporal.js';

/** Runs `script` as the server, on a database. It notes its starts in the file $STARTS. */
async function runServer(script: string) {
  const dir = mkdtempSync(join(tmpdir(), 'lotse-full-disk-'));
  const [program, starts, database] = [join(dir, 'temporal'), join(dir, 'starts'), join(dir, 'temporal.db')];
  writeFileSync(program, `#!/bin/sh\nSTARTS="${starts}"\n${script}\nexec sleep 600`, { mode: 0o755 });
  writeFileSync(starts, '');
  writeFileSync(database, 'history');
  const env = {
    LOTSE_TEMPORAL_BIN: program,
    LOTSE_STATE_DIR: dir,
    LOTSE_TEMPORAL_PORT: String(await reservePort()),
    LOTSE_TEMPORAL_UI_PORT: '0',
  };
  const server = await EmbeddedTemporal.prepare(readTemporalSettings(env, []), pino({ level: 'silent' }));
  const stop = new AbortController();
  const running = server.run(stop.signal);
  onTestFinished(async () => {
    stop.abort();
    await running;
    rmSync(dir, { recursive: true });
  });
  return { database, starts: () => readFileSync(starts, 'utf8') };
}

test.for(['database or disk is full (13)', 'disk I/O error (778)'])(
  'a server that runs on after "%s" is started again in memory, and its database is left as it is',
  async (complaint) => {
    const flood = 'level=ERROR msg="shard status unknown"\n'.repeat(200);
    const { database, starts } = await runServer(`case "$*" in
      *--db-filename*) echo disk >> "$STARTS"; echo 'AppendHistoryNodes: ${complaint}\n${flood}' >&2 ;;
      *) echo memory >> "$STARTS" ;;
    esac`);

    await expect.poll(starts).toBe('disk\nmemory\n');
    expect(readFileSync(database, 'utf8')).toBe('history');
  },
);

test.for([
  ['database disk image is malformed (11)', true],
  ['malformed database schema (executions) (11)', true],
  ['context deadline exceeded wf-id=service/default/malformed wf-run-id=1', false],
] as const)('is the database set aside after "%s"', async ([complaint, isSetAside]) => {
  const end = isSetAside ? 'exec sleep 600' : 'kill -9 $$';
  const { database, starts } = await runServer(
    `[ -s "$STARTS" ] || { echo first >> "$STARTS"; echo '${complaint}' >&2; ${end}; }
    echo second >> "$STARTS"`,
  );

  await expect.poll(starts).toBe('first\nsecond\n');
  expect(existsSync(`${database}.damaged`)).toBe(isSetAside);
});
