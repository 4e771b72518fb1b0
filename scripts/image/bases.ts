// Stand-ins for the Dockerfile's three base images, made from Debian's packages, conda-forge's Node.js and Temporal's source.
import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { catalog } from '../../testkit/tools/catalog.js';
import { cached, condaPrefix, debianSuite, fingerprint, outputOf, requirePrograms, run, slim } from './host.js';

/** Gives the name of the image in Buildah's store. `fill` runs, on a working container, only if it is not there yet. */
export function storedImage(name: string, from: string, recipe: unknown, fill: (container: string) => void): string {
  const image = `localhost/lotse-${name}:${fingerprint([from, recipe])}`;
  if (spawnSync('buildah', ['inspect', '--type=image', image]).status === 0) return image;
  const container = outputOf('buildah', ['from', '--quiet', from]);
  try {
    fill(container);
    run('buildah', ['commit', '--quiet', container, image]);
  } finally {
    outputOf('buildah', ['rm', container]);
  }
  return image;
}

export function debianBase(): string {
  const options = ['--variant=apt', ...slim, debianSuite];
  return storedImage('debian', 'scratch', options, (container) => {
    requirePrograms({ mmdebstrap: 'Debian' });
    const dir = cached('debian', options, (partial) => run('mmdebstrap', [...options, join(partial, 'root.tar')]));
    run('buildah', ['add', '--quiet', container, join(dir, 'root.tar'), '/']);
  });
}

export function nodeBase(debian: string): string {
  const packages = ['nodejs=24'];
  // Behind a proxy that inspects TLS, npm needs the builder's CA. It stays in the build stage.
  const extraCa = process.env.NODE_EXTRA_CA_CERTS;
  return storedImage('node', debian, [packages, extraCa && readFileSync(extraCa, 'utf8')], (container) => {
    requirePrograms({ micromamba: 'conda-forge' });
    run('buildah', ['copy', '--quiet', container, condaPrefix('node', packages), '/usr/local']);
    if (!extraCa) return;
    run('buildah', ['copy', '--quiet', container, extraCa, '/etc/extra-ca.crt']);
    run('buildah', ['config', '--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt', container]);
  });
}

export const TEMPORAL_REPOSITORY = 'https://github.com/temporalio/cli';

/**
 * Temporal's CLI, built as its makers build their releases. conda-forge's newest is 1.7.0, which lacks security fixes
 * and has 400 MB of unused files of the UI in it.
 */
function temporalProgram(repository: string): string {
  const { version } = catalog.temporal;
  const dir = cached('temporal', version, (partial) => {
    requirePrograms({ git: 'Debian', go: 'conda-forge' });
    const source = join(partial, 'source');
    run('git', [
      'clone',
      '--quiet',
      '--config=advice.detachedHead=false',
      '--depth=1',
      `--branch=v${version}`,
      '--',
      repository,
      source,
    ]);
    const linking = `-ldflags=-s -w -X github.com/temporalio/cli/internal/temporalcli.Version=${version}`;
    run('env', ['CGO_ENABLED=0', 'go', 'build', '-C', source, linking, '-o', partial, './cmd/temporal']);
    rmSync(source, { recursive: true });
  });
  return join(dir, 'temporal');
}

export function temporalBase(repository = TEMPORAL_REPOSITORY): string {
  return storedImage('temporal', 'scratch', catalog.temporal.version, (container) =>
    run('buildah', ['copy', '--quiet', container, temporalProgram(repository), '/usr/local/bin/temporal']),
  );
}
