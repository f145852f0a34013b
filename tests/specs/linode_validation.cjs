// Reads [operation, body] pairs as JSON, and writes what Linode's validation schemas say of each.
const fs = require("node:fs");
const linode = require("@linode/validation");

const schemas = {
  "POST linode/instances": linode.CreateLinodeSchema,
  "PUT linode/instances/*": linode.UpdateLinodeSchema,
  "POST vpcs": linode.createVPCSchema,
  "POST vpcs/*/subnets": linode.createSubnetSchemaIPv4,
  "POST networking/firewalls": linode.CreateFirewallSchema,
  "PUT networking/firewalls/*": linode.UpdateFirewallSchema,
  "PUT networking/firewalls/*/rules": linode.FirewallRuleSchema,
  "POST networking/firewalls/*/devices": linode.CreateFirewallDeviceSchema,
  "POST nodebalancers": linode.NodeBalancerSchema,
  "PUT nodebalancers/*": linode.UpdateNodeBalancerSchema,
  "POST nodebalancers/*/configs": linode.UpdateNodeBalancerConfigSchema,
  "PUT nodebalancers/*/configs/*": linode.UpdateNodeBalancerConfigSchema,
  "POST volumes": linode.CreateVolumeSchema,
  "POST volumes/*/attach": linode.AttachVolumeSchema,
  "POST placement/groups": linode.createPlacementGroupSchema,
  "POST profile/sshkeys": linode.createSSHKeySchema,
  "POST domains/*/records": linode.createRecordSchema,
};

function complaints([operation, body]) {
  try {
    schemas[operation]?.validateSync(body, { abortEarly: false, strict: true });
    return [];
  } catch (error) {
    if (!error.inner) throw error;
    return error.inner.map(({ path, message }) => `${path}: ${message}`);
  }
}

console.log(JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).map(complaints)));
