# Four accounts: `deploy` is the CI job, `build` runs the Dockerfile, `runtime` is production, and `staging` has no role.
resource "google_service_account" "account" {
  for_each     = toset(["deploy", "build", "runtime", "staging"])
  account_id   = "${var.service}-${each.key}"
  display_name = "${var.service}: ${each.key}"
  depends_on   = [google_project_service.api]
}

locals {
  member = { for name, account in google_service_account.account : name => account.member }

  issuer = {
    gitlab = "https://gitlab.com"
    github = "https://token.actions.githubusercontent.com"
  }
  repository_claim = { gitlab = "project_id", github = "repository_id" }
  on_the_branch = {
    gitlab = "assertion.ref_type == 'branch' && assertion.ref == ${jsonencode(var.ci.branch)}"
    github = "assertion.ref == ${jsonencode("refs/heads/${var.ci.branch}")}"
  }

  project_roles = merge(
    { "cloudbuild.builds.editor" = "deploy", "monitoring.viewer" = "deploy", "logging.logWriter" = "build" },
    length(var.cloud_sql) > 0 ? { "cloudsql.client" = "runtime" } : {},
  )
}

resource "google_iam_workload_identity_pool" "ci" {
  workload_identity_pool_id = var.service
  depends_on                = [google_project_service.api]
}

resource "google_iam_workload_identity_pool_provider" "ci" {
  workload_identity_pool_id          = google_iam_workload_identity_pool.ci.workload_identity_pool_id
  workload_identity_pool_provider_id = var.ci.forge

  attribute_mapping = {
    "google.subject"       = "assertion.sub"
    "attribute.repository" = "assertion.${local.repository_claim[var.ci.forge]}"
  }
  # A public forge issues tokens to everybody's jobs.
  attribute_condition = "attribute.repository == '${var.ci.repository_id}' && ${local.on_the_branch[var.ci.forge]}"

  oidc {
    issuer_uri = coalesce(var.ci.issuer, local.issuer[var.ci.forge])
  }
}

resource "google_service_account_iam_member" "ci_is_deploy" {
  service_account_id = google_service_account.account["deploy"].name
  role               = "roles/iam.workloadIdentityUser"
  member             = "principalSet://iam.googleapis.com/${google_iam_workload_identity_pool.ci.name}/attribute.repository/${var.ci.repository_id}"
}

resource "google_service_account_iam_member" "deploy_acts_as" {
  for_each           = toset(["build", "runtime", "staging"])
  service_account_id = google_service_account.account[each.key].name
  role               = "roles/iam.serviceAccountUser"
  member             = local.member.deploy
}

resource "google_project_iam_member" "role" {
  for_each = local.project_roles
  project  = var.project
  role     = "roles/${each.key}"
  member   = local.member[each.value]
}

# An operation belongs to no service, so a role on the services does not let Locum wait for one.
resource "google_project_iam_custom_role" "waits" {
  role_id     = "${replace(var.service, "-", "_")}_waits"
  title       = "Waits for Cloud Run operations"
  permissions = ["run.operations.get"]
  depends_on  = [google_project_service.api]
}

resource "google_project_iam_member" "deploy_waits" {
  project = var.project
  role    = google_project_iam_custom_role.waits.name
  member  = local.member.deploy
}

resource "google_cloud_run_v2_service_iam_member" "deploy" {
  for_each = google_cloud_run_v2_service.service
  name     = each.value.name
  location = var.region
  role     = "roles/run.developer"
  member   = local.member.deploy
}

resource "google_artifact_registry_repository_iam_member" "images" {
  for_each   = { build = "writer", deploy = "reader" }
  repository = google_artifact_registry_repository.images.name
  location   = var.region
  role       = "roles/artifactregistry.${each.value}"
  member     = local.member[each.key]
}

resource "google_storage_bucket_iam_member" "source" {
  for_each = { build = "objectViewer", deploy = "objectUser" }
  bucket   = google_storage_bucket.source.name
  role     = "roles/storage.${each.value}"
  member   = local.member[each.key]
}

resource "google_secret_manager_secret_iam_member" "runtime" {
  for_each  = google_secret_manager_secret.secret
  secret_id = each.value.id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.member.runtime
}
