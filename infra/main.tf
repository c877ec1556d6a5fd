terraform {
  required_version = ">= 1.8"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.33"
    }
  }
}

provider "google" {
  project = var.project
  region  = var.region
  # The budgets API refuses a person's credentials unless a project is charged for the call.
  billing_project       = var.project
  user_project_override = true
}

resource "google_project_service" "api" {
  for_each = toset([
    "artifactregistry", "billingbudgets", "cloudbuild", "iam", "iamcredentials",
    "monitoring", "run", "secretmanager", "sqladmin", "storage", "sts",
  ])
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

data "google_project" "this" {}

resource "google_cloud_run_v2_service" "service" {
  for_each             = { runtime = var.service, staging = "${var.service}-staging" }
  name                 = each.value
  location             = var.region
  ingress              = each.key == "runtime" ? "INGRESS_TRAFFIC_ALL" : "INGRESS_TRAFFIC_INTERNAL_ONLY"
  invoker_iam_disabled = true
  deletion_protection  = each.key == "runtime"

  template {
    service_account = google_service_account.account[each.key].email
    labels          = { locum-placeholder = "true" }

    scaling {
      min_instance_count = 0
      max_instance_count = 10
    }

    containers {
      image = var.first_image

      resources {
        limits   = { cpu = "1", memory = "512Mi" }
        cpu_idle = true
      }
    }
  }

  # From the first release on, revisions and traffic are Locum's.
  lifecycle {
    ignore_changes = [template, traffic, client, client_version, scaling]
  }
}

resource "google_artifact_registry_repository" "images" {
  repository_id = var.service
  location      = var.region
  format        = "DOCKER"
  depends_on    = [google_project_service.api]
}

resource "google_storage_bucket" "source" {
  name                        = "${var.project}-${var.service}-source"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  lifecycle_rule {
    condition {
      age = 7
    }
    action {
      type = "Delete"
    }
  }
}

resource "google_storage_bucket" "state" {
  name                        = "${var.project}-${var.service}-state"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  versioning {
    enabled = true
  }
}

resource "google_secret_manager_secret" "secret" {
  for_each   = var.secrets
  secret_id  = "${var.service}-${each.key}"
  depends_on = [google_project_service.api]

  replication {
    auto {}
  }
}

resource "google_billing_budget" "monthly" {
  billing_account = var.budget.billing_account
  display_name    = var.service
  depends_on      = [google_project_service.api]

  budget_filter {
    projects = ["projects/${data.google_project.this.number}"]
  }

  amount {
    specified_amount {
      units = tostring(ceil(var.budget.amount))
    }
  }

  threshold_rules {
    threshold_percent = 0.5
  }

  threshold_rules {
    threshold_percent = 1.0
  }
}
