// The programs that the tests and the demo need, and where each comes from.

export interface Platform {
  os: 'linux' | 'darwin';
  arch: 'amd64' | 'arm64';
}

export interface Release {
  url: string;
  /** The maker's file of SHA-256 or SHA-512 sums: lines of `<sum> <file>`, or one bare sum. */
  checksumUrl: string;
  /** Where the program is in the archive. Absent if the download is the program itself. */
  member?: string;
}

export interface Tool {
  name: string;
  variable: string;
  /** Of the release download. */
  version: string;
  /** Looser than `version`, as conda-forge does not build every release for every platform. */
  condaPackage: string;
  /** Arguments with which a working copy exits 0 at once. */
  probe: string[];
  homepage: string;
  release(platform: Platform): Release;
}

const versions = {
  temporal: '1.8.2',
  etcd: '3.6.8',
  kubernetes: '1.34.1',
  helm: '4.2.0',
  compose: '2.40.3',
  actionlint: '1.7.12',
};

const github = (repository: string, tag: string): string => `https://github.com/${repository}/releases/download/${tag}`;

function controlPlane(name: string, variable: string): Tool {
  return {
    name,
    variable,
    version: versions.kubernetes,
    condaPackage: 'kubernetes-server=1.34',
    probe: ['--version'],
    homepage: 'https://kubernetes.io/releases/download/',
    release({ os, arch }): Release {
      const url = `https://dl.k8s.io/release/v${versions.kubernetes}/bin/${os}/${arch}/${name}`;
      return { url, checksumUrl: `${url}.sha256` };
    },
  };
}

export const catalog = {
  temporal: {
    name: 'temporal',
    variable: 'LOTSE_TEMPORAL_BIN',
    version: versions.temporal,
    condaPackage: 'temporalio-cli>=1.7',
    probe: ['--version'],
    homepage: 'https://docs.temporal.io/cli',
    release({ os, arch }): Release {
      const base = github('temporalio/cli', `v${versions.temporal}`);
      return {
        url: `${base}/temporal_cli_${versions.temporal}_${os}_${arch}.tar.gz`,
        checksumUrl: `${base}/checksums.txt`,
        member: 'temporal',
      };
    },
  },
  etcd: {
    name: 'etcd',
    variable: 'LOTSE_ETCD_BIN',
    version: versions.etcd,
    condaPackage: 'etcd>=3.4.16',
    probe: ['--version'],
    homepage: 'https://github.com/etcd-io/etcd/releases',
    release({ os, arch }): Release {
      const base = github('etcd-io/etcd', `v${versions.etcd}`);
      const folder = `etcd-v${versions.etcd}-${os}-${arch}`;
      // The tar of macOS reads zip files too.
      const extension = os === 'darwin' ? 'zip' : 'tar.gz';
      return { url: `${base}/${folder}.${extension}`, checksumUrl: `${base}/SHA256SUMS`, member: `${folder}/etcd` };
    },
  },
  'kube-apiserver': {
    name: 'kube-apiserver',
    variable: 'LOTSE_KUBE_APISERVER_BIN',
    version: versions.kubernetes,
    condaPackage: 'kubernetes-server=1.34',
    probe: ['--version'],
    homepage: 'https://kubernetes.io/releases/download/',
    release({ os, arch }): Release {
      if (os === 'linux') {
        const url = `https://dl.k8s.io/release/v${versions.kubernetes}/bin/linux/${arch}/kube-apiserver`;
        return { url, checksumUrl: `${url}.sha256` };
      }
      // Kubernetes releases its servers for Linux only; its envtest subproject builds them for macOS.
      const tag = `envtest-v${versions.kubernetes}`;
      const url = `${github('kubernetes-sigs/controller-tools', tag)}/${tag}-${os}-${arch}.tar.gz`;
      return { url, checksumUrl: `${url}.sha512`, member: 'controller-tools/envtest/kube-apiserver' };
    },
  },
  'kube-controller-manager': controlPlane('kube-controller-manager', 'LOTSE_KUBE_CONTROLLER_MANAGER_BIN'),
  'kube-scheduler': controlPlane('kube-scheduler', 'LOTSE_KUBE_SCHEDULER_BIN'),
  helm: {
    name: 'helm',
    variable: 'LOTSE_HELM_BIN',
    version: versions.helm,
    condaPackage: 'kubernetes-helm=4',
    probe: ['version'],
    homepage: 'https://helm.sh/docs/intro/install/',
    release({ os, arch }): Release {
      const url = `https://get.helm.sh/helm-v${versions.helm}-${os}-${arch}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
    },
  },
  'docker-compose': {
    name: 'docker-compose',
    variable: 'LOTSE_DOCKER_COMPOSE_BIN',
    version: versions.compose,
    condaPackage: 'docker-compose>=2',
    probe: ['version'],
    homepage: 'https://docs.docker.com/compose/install/',
    release({ os, arch }): Release {
      const machine = arch === 'amd64' ? 'x86_64' : 'aarch64';
      const url = `${github('docker/compose', `v${versions.compose}`)}/docker-compose-${os}-${machine}`;
      return { url, checksumUrl: `${url}.sha256` };
    },
  },
  actionlint: {
    name: 'actionlint',
    variable: 'LOTSE_ACTIONLINT_BIN',
    version: versions.actionlint,
    condaPackage: 'actionlint>=1.7',
    probe: ['-version'],
    homepage: 'https://github.com/rhysd/actionlint/releases',
    release({ os, arch }): Release {
      const base = `${github('rhysd/actionlint', `v${versions.actionlint}`)}/actionlint_${versions.actionlint}`;
      return { url: `${base}_${os}_${arch}.tar.gz`, checksumUrl: `${base}_checksums.txt`, member: 'actionlint' };
    },
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof catalog;

export const stackTools: readonly ToolName[] = ['temporal', 'etcd', 'kube-apiserver'];
export const testTools: readonly ToolName[] = [...stackTools, 'helm', 'docker-compose', 'actionlint'];

export function currentPlatform(): Platform {
  const { platform: os, arch } = process;
  if ((os === 'linux' || os === 'darwin') && (arch === 'x64' || arch === 'arm64')) {
    return { os, arch: arch === 'x64' ? 'amd64' : 'arm64' };
  }
  throw new Error(`there is no build for ${os}/${arch}`);
}
