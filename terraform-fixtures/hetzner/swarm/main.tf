# No server refers to another, so that each can be replaced alone. A change to anything in
# `ignore_changes` would replace or power off all of them at once; it reaches each server when
# that server is next replaced.
terraform {
  required_providers {
    hcloud = { source = "hetznercloud/hcloud" }
    random = { source = "hashicorp/random" }
    tls    = { source = "hashicorp/tls" }
  }
}

locals {
  manager_addresses = [for i in range(var.manager_count) : cidrhost(var.subnet, 11 + i)]
  worker_addresses  = [for i in range(var.worker_count) : cidrhost(var.subnet, 21 + i)]

  first_boot = {
    host_files    = "${path.module}/host"
    volume_plugin = var.volume_plugin
    volume_token  = var.volume_token
    join_token    = var.join_token
    join_address  = var.join_address
  }
}

resource "hcloud_placement_group" "swarm" {
  name = var.name
  type = "spread"
}

resource "hcloud_primary_ip" "manager" {
  count       = var.manager_count
  name        = "manager-${count.index + 1}"
  type        = "ipv4"
  location    = var.location
  auto_delete = false
}

resource "hcloud_server" "manager" {
  count              = var.manager_count
  name               = "manager-${count.index + 1}"
  location           = var.location
  server_type        = var.server_type
  image              = var.image
  ssh_keys           = var.operator_keys
  firewall_ids       = [hcloud_firewall.swarm.id]
  placement_group_id = hcloud_placement_group.swarm.id

  user_data = templatefile("${path.module}/cloud-init.tftpl", merge(local.first_boot, {
    host_key        = tls_private_key.host_key_manager[count.index]
    private_address = local.manager_addresses[count.index]
  }))

  public_net {
    ipv4_enabled = true
    ipv4         = hcloud_primary_ip.manager[count.index].id
    ipv6_enabled = false
  }
  network {
    subnet_id = hcloud_network_subnet.swarm.id
    ip        = local.manager_addresses[count.index]
    alias_ips = [] # Left out, the provider detaches the network on every apply.
  }
  lifecycle {
    ignore_changes       = [user_data, image, ssh_keys, server_type]
    replace_triggered_by = [tls_private_key.host_key_manager[count.index]]
  }
}

# The managers' blocks again: in a shared module `replace_triggered_by` could not name the keys,
# and under one `count` a new manager would renumber the workers.
resource "hcloud_primary_ip" "worker" {
  count       = var.worker_count
  name        = "worker-${count.index + 1}"
  type        = "ipv4"
  location    = var.location
  auto_delete = false
}

resource "hcloud_server" "worker" {
  count              = var.worker_count
  name               = "worker-${count.index + 1}"
  location           = var.location
  server_type        = var.server_type
  image              = var.image
  ssh_keys           = var.operator_keys
  firewall_ids       = [hcloud_firewall.swarm.id]
  placement_group_id = hcloud_placement_group.swarm.id

  user_data = templatefile("${path.module}/cloud-init.tftpl", merge(local.first_boot, {
    host_key        = tls_private_key.host_key_worker[count.index]
    private_address = local.worker_addresses[count.index]
  }))

  public_net {
    ipv4_enabled = true
    ipv4         = hcloud_primary_ip.worker[count.index].id
    ipv6_enabled = false
  }
  network {
    subnet_id = hcloud_network_subnet.swarm.id
    ip        = local.worker_addresses[count.index]
    alias_ips = [] # Left out, the provider detaches the network on every apply.
  }
  lifecycle {
    ignore_changes       = [user_data, image, ssh_keys, server_type]
    replace_triggered_by = [tls_private_key.host_key_worker[count.index]]
  }
}

output "manager_host_keys" {
  value = zipmap(hcloud_primary_ip.manager[*].ip_address, tls_private_key.host_key_manager[*].public_key_openssh)
}

output "worker_host_keys" {
  value = zipmap(hcloud_primary_ip.worker[*].ip_address, tls_private_key.host_key_worker[*].public_key_openssh)
}
