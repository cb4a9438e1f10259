// An OpenID provider that takes any name with any password. The arguments are its port, and the
// address of the portal, which is its one client.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [port, portal] = process.argv.slice(2);

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "portal",
      client_secret: readFileSync("client", "utf8").trimEnd(),
      redirect_uris: [`${portal}/oidc/callback`],
    },
  ],
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["preferred_username"] },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, preferred_username: name }),
  }),
});

const tls = { cert: readFileSync("server.pem"), key: readFileSync("server.key") };
createServer(tls, provider.callback()).listen(port, "127.0.0.1");
