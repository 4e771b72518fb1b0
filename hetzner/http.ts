import http from 'node:http';
import https from 'node:https';
import axios, { type AxiosInstance } from 'axios';
import { SECOND } from '../lib/time.js';

export const REQUEST_TIMEOUT = 15 * SECOND;

/** An axios instance that keeps its connections, follows no redirect and leaves every status to its caller. */
export function createHttp(baseURL: string): AxiosInstance {
  // Like Go, and so HCCM, never send a loopback address through HTTPS_PROXY.
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(baseURL).hostname);
  const agentOptions = { keepAlive: true, timeout: 2 * REQUEST_TIMEOUT };
  return axios.create({
    baseURL,
    headers: { 'User-Agent': 'lotse' },
    httpAgent: new http.Agent(agentOptions),
    httpsAgent: new https.Agent(agentOptions),
    maxRedirects: 0,
    paramsSerializer: { indexes: null },
    validateStatus: null,
    ...(isLoopback && { proxy: false }),
  });
}

export function reasonForNoReply(error: unknown): string {
  if (axios.isCancel(error)) return `no reply within ${REQUEST_TIMEOUT / SECOND} s`;
  return axios.isAxiosError(error) ? (error.code ?? error.message) : String(error);
}
