// Stand-ins for the Dockerfile's three base images, made from Debian's packages and conda-forge's programs.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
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

export function temporalBase(): string {
  const packages = [`temporalio-cli=${catalog.temporal.version}`];
  return storedImage('temporal', 'scratch', packages, (container) => {
    requirePrograms({ micromamba: 'conda-forge' });
    const program = join(condaPrefix('temporal', packages), 'bin/temporal');
    run('buildah', ['copy', '--quiet', container, program, '/usr/local/bin/temporal']);
  });
}
