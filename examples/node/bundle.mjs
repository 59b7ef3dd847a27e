// Prints what to sell with a product: npm ci && node bundle.mjs ITEM_ID
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const { ENDCAP_TARGET = "127.0.0.1:50051", ENDCAP_TOKEN } = process.env;
const protos = fileURLToPath(new URL("../../protos", import.meta.url));

const definition = loadSync("endcap/v1/bundles.proto", { includeDirs: [protos], defaults: true, longs: String });
const { BundleService } = grpc.loadPackageDefinition(definition).endcap.v1;
const bundles = new BundleService(ENDCAP_TARGET, grpc.credentials.createInsecure(), {
  // Deadlines, retries and round robin.
  "grpc.service_config": readFileSync(`${protos}/endcap/service_config.json`, "utf8"),
  "grpc.max_reconnect_backoff_ms": 1000,
});

const metadata = new grpc.Metadata();
if (ENDCAP_TOKEN) metadata.set("authorization", `Bearer ${ENDCAP_TOKEN}`);

bundles.getBundle({ itemId: process.argv[2], size: 3 }, metadata, (error, bundle) => {
  bundles.close();
  if (error) {
    console.error(`${grpc.status[error.code]}: ${error.details}`);
    process.exitCode = 1;
    return;
  }
  for (const item of bundle.items) console.log(item.itemId, item.name);
});
