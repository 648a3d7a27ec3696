// Both directions against `oidc-provider`: a team's gateway takes its tokens, and a person's signs in to that one.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import Provider from "oidc-provider";
import { signIn } from "./browser.ts";
import { startPostgres } from "./postgres.ts";
import { ERAS, EXAMPLES, eventually, freePort, home, mockCatalog, officialClient, post, scratch } from "./support.ts";

const issuer = `http://127.0.0.1:${await freePort()}`;
const back = `http://127.0.0.1:${await freePort()}/callback`;
const robot = { clientId: "robot", clientSecret: "a secret: with+odd/signs" };
let lifetime = 600;
let refreshes = 0;

async function startGateway(name: string, more: object) {
  const port = await freePort();
  const mcpServers = { mock: { command: join(EXAMPLES, "mock"), args: [mockCatalog(name, "write")] } };
  const gateway = home(name, {
    mcpServers,
    trunkline: {
      publicUrl: `http://127.0.0.1:${port}`,
      identityProvider: { issuer, scopes: ["mcp"], ...more },
      policy: [{ tool: "write", claims: { groups: { equals: "interns" } }, action: "deny" }],
    },
  });
  await gateway.serve(port);
  return { ...gateway, url: `http://127.0.0.1:${port}/mcp` };
}
const team = await startGateway("team", {});
const asking = await startGateway("asking", { introspection: robot });

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: robot.clientId,
      client_secret: robot.clientSecret,
      grant_types: ["client_credentials"],
      redirect_uris: [],
      response_types: [],
    },
  ],
  scopes: ["openid", "offline_access", "mcp"],
  rotateRefreshToken: true,
  extraTokenClaims: (_, token) => ({ groups: "accountId" in token && token.accountId === "bob" ? ["interns"] : [] }),
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({
        audience,
        scope: "mcp",
        accessTokenTTL: lifetime,
        accessTokenFormat: audience === asking.url ? "opaque" : "jwt",
      }),
    },
  },
});
provider.on("grant.success", (context) => {
  if (context.oidc.params?.grant_type === "refresh_token") refreshes += 1;
});
createServer(provider.callback()).listen(Number(new URL(issuer).port), "127.0.0.1");
createServer((_, response) => response.end("back")).listen(Number(new URL(back).port), "127.0.0.1");

function asRobot(path: string, fields: Record<string, string>): Promise<Response> {
  const authorization = `Basic ${btoa(`${robot.clientId}:${encodeURIComponent(robot.clientSecret)}`)}`;
  return fetch(issuer + path, { method: "POST", headers: { authorization }, body: new URLSearchParams(fields) });
}

async function tokenFor(resource: string, scope = "mcp"): Promise<string> {
  const issued = await asRobot("/token", { grant_type: "client_credentials", resource, scope });
  assert.equal(issued.status, 200);
  return JSON.parse(await issued.text()).access_token;
}

const status = async (url: string, token: string) => (await post(url, token, "mock__look")).status;

test("`login` works in a real browser, and the login is refreshed and ended", async () => {
  const BROWSER = `node "${join(import.meta.dirname, "browser.ts")}"`;
  const ada = home("ada", { mcpServers: { team: { url: team.url } } }, { BROWSER });
  const look = () => ada.cli("call", "team__mock__look", "text=hello");
  const needsLogin = (error: { stdout: string; stderr: string }) => /login team/.test(error.stdout + error.stderr);
  await assert.rejects(look(), needsLogin);
  lifetime = 3;
  assert.equal(await ada.cli("login", "team"), "Signed in to team.");
  await sleep(3000);
  [lifetime, refreshes] = [600, 0];
  assert.deepEqual(await Promise.all([look(), look(), look()]), ["hello", "hello", "hello"]);
  assert.equal(refreshes, 1);
  assert.equal(JSON.parse(await team.cli("audit", "--json", "--limit", "1")).person, "ada");
  await ada.cli("logout", "team");
  await assert.rejects(look(), needsLogin);
});

test("a login that begins on one replica ends on another, and serves both", async () => {
  const [database, ports] = [await startPostgres(), [await freePort(), await freePort()]];
  const origins = ports.map((port) => `http://127.0.0.1:${port}`);
  const config = { mcpServers: { team: { url: team.url } }, trunkline: { store: database.url, publicUrl: origins[1] } };
  const variables = { TRUNKLINE_KEY: "a key that only this check ever uses" };
  for (const port of ports) await home(`replica-${port}`, config, variables).serve(port);
  const admin = home("admin", config);
  const [eve, other] = [await admin.cli("token", "create", "eve"), await admin.cli("token", "create", "other")];
  const [login, headers] = [`${origins[0]}/servers/team/login`, { authorization: `Bearer ${eve}` }];
  const { text } = await signIn(await (await fetch(login, { headers })).text(), "eve", scratch);
  const claimed = await fetch(login + /\?code=[\w-]+/.exec(text), { method: "POST", headers });
  assert.equal(await claimed.text(), "Signed in to team.\n");
  for (const origin of origins) {
    assert.ok((await post(`${origin}/mcp`, eve, "team__mock__look")).succeeded);
    assert.match((await post(`${origin}/mcp`, other, "team__mock__look")).text, /needs a login/);
  }
});

test("a gateway signs in with client credentials", async () => {
  const oauth = { grant: "client_credentials", ...robot };
  const machine = home("machine", { mcpServers: { team: { url: asking.url, oauth } } });
  assert.equal(await machine.cli("call", "team__mock__look", "text=hello"), "hello");
});

/** Keeps in memory what the official client asks it to. */
function memory(visit: (url: URL) => Promise<void>): OAuthClientProvider {
  function slot<T>(): [() => T, (value: T) => void] {
    let kept: T;
    const keep = (value: T) => {
      kept = value;
    };
    return [() => kept, keep];
  }
  type Kept<Name extends "clientInformation" | "tokens" | "discoveryState"> = Awaited<
    ReturnType<NonNullable<OAuthClientProvider[Name]>>
  >;
  const [clientInformation, saveClientInformation] = slot<Kept<"clientInformation">>();
  const [tokens, saveTokens] = slot<Kept<"tokens">>();
  const [discoveryState, saveDiscoveryState] = slot<Kept<"discoveryState">>();
  const [codeVerifier, saveCodeVerifier] = slot<string>();
  return {
    redirectUrl: back,
    clientMetadata: { redirect_uris: [back], token_endpoint_auth_method: "none" },
    redirectToAuthorization: visit,
    ...{ clientInformation, saveClientInformation, tokens, saveTokens },
    ...{ discoveryState, saveDiscoveryState, codeVerifier, saveCodeVerifier },
  };
}

test("the official client signs in, and its claims count in policy", async () => {
  let answer = new URLSearchParams();
  const authProvider = memory(async (page) => {
    answer = (await signIn(page.href, "bob", scratch)).back.searchParams;
  });
  const transport = () => new StreamableHTTPClientTransport(new URL(team.url), { authProvider });
  const first = transport();
  await assert.rejects(officialClient("legacy").connect(first), UnauthorizedError);
  await first.finishAuth(answer);
  for (const era of ERAS) {
    const client = officialClient(era);
    await client.connect(transport());
    assert.match(JSON.stringify(await client.callTool({ name: "mock__look", arguments: { text: "hi" } })), /"hi"/);
    assert.match(JSON.stringify(await client.callTool({ name: "mock__write" })), /denied by the rule/);
    await client.close();
  }
  assert.ok((await post(team.url, await tokenFor(team.url), "mock__write")).succeeded);
});

test("expired tokens are refused", async () => {
  lifetime = 3;
  const token = await tokenFor(team.url);
  lifetime = 600;
  assert.equal(await status(team.url, token), 200);
  await sleep(3100);
  assert.equal(await status(team.url, token), 401);
});

test("unsigned and altered tokens are refused", async () => {
  const [header, claims = "", signature] = (await tokenFor(team.url)).split(".");
  const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const altered = encode({ ...JSON.parse(Buffer.from(claims, "base64url").toString()), sub: "ada" });
  assert.equal(await status(team.url, `${header}.${claims}.${signature}`), 200);
  assert.equal(await status(team.url, `${encode({ alg: "none" })}.${claims}.`), 401);
  assert.equal(await status(team.url, `${header}.${claims}.`), 401);
  assert.equal(await status(team.url, `${header}.${altered}.${signature}`), 401);
});

test("tokens for another audience, or without the scope, are refused", async () => {
  const single = team.url.replace("/mcp", "/servers/mock/mcp");
  assert.equal(await status(team.url, await tokenFor(single)), 401);
  assert.equal((await post(single, await tokenFor(single), "look")).status, 200);
  assert.equal(await status(team.url, await tokenFor(team.url, "")), 403);
});

test("revoked tokens are refused", async () => {
  const [token, named] = [await tokenFor(asking.url), await asking.cli("token", "create", "ci")];
  const statuses = () => Promise.all([token, named].map((each) => status(asking.url, each)));
  assert.deepEqual(await statuses(), [200, 200]);
  await asRobot("/token/revocation", { token });
  await asking.cli("token", "revoke", "ci");
  await eventually(async () => assert.deepEqual(await statuses(), [401, 401]));
});
