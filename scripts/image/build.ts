import { mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { debianBase, nodeBase, temporalBase } from './bases.js';
import { cacheDir, checkout, outputOf, requirePrograms, run, version } from './host.js';

export interface Bases {
  baseImage?: string;
  nodeImage?: string;
  temporalImage?: string;
  /** The git repository of Temporal's CLI. */
  temporalSource?: string;
}

export const defaultArchive = join(cacheDir, `lotse-${version}.oci.tar`);
/** What a container runtime makes of the chart's default image. */
export const defaultName = `docker.io/library/lotse:${version}`;

/** Builds the Dockerfile with Buildah, which needs no daemon, into an OCI archive. Gives a line about it. */
export function buildImage(archive: string, name: string, bases: Bases = {}): string {
  requirePrograms({ buildah: 'Debian' });
  const base = bases.baseImage ?? debianBase();
  const args = {
    BASE_IMAGE: base,
    NODE_IMAGE: bases.nodeImage ?? nodeBase(base),
    TEMPORAL_IMAGE: bases.temporalImage ?? temporalBase(bases.temporalSource),
  };
  const stored = `localhost/lotse:${version}`;
  const buildArgs = Object.entries(args).map(([key, value]) => `--build-arg=${key}=${value}`);
  run('buildah', ['build', '--isolation=chroot', '--layers', ...buildArgs, `--tag=${stored}`, checkout]);
  exportImage(stored, archive, name);
  const unpacked = outputOf('buildah', ['images', '--format={{.Size}}', stored]);
  return `${archive} holds ${name}: ${Math.round(statSync(archive).size / 1e6)} MB, and ${unpacked} unpacked`;
}

export function exportImage(stored: string, archive: string, name: string): void {
  mkdirSync(dirname(archive), { recursive: true });
  rmSync(archive, { force: true });
  run('buildah', ['push', '--quiet', stored, `oci-archive:${archive}:${name}`]);
}
