output "mandate" {
  description = "The table for MANDATE.md."
  value       = <<-TOML
    [release.cloud_run]
    project = "${var.project}"
    region = "${var.region}"
    service = "${var.service}"
    repository = "${google_artifact_registry_repository.images.registry_uri}"
    provider = "${google_iam_workload_identity_pool_provider.ci.name}"
    service_account = "${google_service_account.account["deploy"].email}"
    cloud_sql = ${jsonencode(var.cloud_sql)}
  TOML
}

output "url" {
  value = google_cloud_run_v2_service.service["runtime"].uri
}

output "state_bucket" {
  value = google_storage_bucket.state.name
}
